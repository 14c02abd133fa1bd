"""Libraries with MindSpore's two interfaces. The inputs that they expect here were seen in MindSpore 2.10."""

import shutil
import subprocess
from pathlib import Path

import pytest
from opvm import ops, vm
from opvm.tools.abi.arguments import kernel_inputs
from opvm.tools.backends.libraries.library import Library
from opvm.tools.harness.cases.casefile import record_of
from opvm.tools.harness.cases.layouts import STRIDED
from opvm.tools.harness.planning.generate import cases_of
from support.runs import case_file, drawn, kinds, replayed, statuses

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")

COMMON = """
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
using std::string;
using std::vector;
#define KERNEL(name, Extra) extern "C" int name( \\
    int n, void **p, int *ranks, int64_t **shapes, const char **dtypes, void *, Extra *extra)
#define FLOATS(i) if (strcmp(dtypes[i], "float32")) return 1
static int64_t count(int rank, int64_t *shape) { return rank ? *shape * count(rank - 1, shape + 1) : 1; }
"""
AOT = """
struct Data { virtual ~Data() {} float factor; };
struct Aot {
  virtual ~Aot() {}
  virtual bool has(string) = 0;
  virtual bool flag(string) = 0;
  virtual int64_t whole(string) = 0;
  virtual float real(string) = 0;
  virtual string text(string) = 0;
  virtual vector<int64_t> wholes(string) = 0;
  virtual vector<float> reals(string) = 0;
  virtual vector<vector<int64_t>> rows(string) = 0;
  vector<size_t> workspaces;
  Data *data;
};
#define INIT(name) extern "C" int name##Init(int *ranks, int64_t **shapes, const char **dtypes, Aot *extra)
"""
LEAKY = """
INIT(Leaky) {
  extra->data = new Data;
  extra->data->factor = extra->real("negative_slope");
  extra->workspaces = {8, sizeof(float) * count(ranks[0], shapes[0])};
  return 0;
}
KERNEL(Leaky, Aot) {
  FLOATS(0);
  if (n != 4) throw std::runtime_error("it has " + std::to_string(n) + " buffers");
  float *x = (float *)p[0], *y = (float *)p[1], *scaled = (float *)p[3];
  for (int64_t i = 0; i < count(ranks[0], shapes[0]); ++i) {
    scaled[i] = x[i] * extra->data->factor;
    y[i] = x[i] < 0 ? scaled[i] : x[i];
  }
  return 0;
}
"""
PLUGIN = """
struct View { vector<int64_t> strides; size_t offset; };
struct Shapes { vector<vector<int64_t>> shapes; vector<bool> known; };
struct Info {
  virtual ~Info() {}
  virtual bool is_scalar(size_t) = 0;
  virtual size_t size() = 0;
  virtual bool flag(size_t) = 0;
  virtual int64_t whole(size_t) = 0;
  virtual double real(size_t) = 0;
  virtual string text(size_t) = 0;
  virtual vector<int64_t> wholes(size_t) = 0;
  virtual vector<double> reals(size_t) = 0;
  virtual void rows() = 0;
  virtual void real_rows() = 0;
  virtual int type(size_t) = 0;
  virtual std::optional<View> view(size_t) = 0;
  virtual Shapes *get_shapes() = 0;
  virtual void set_shapes(std::unique_ptr<Shapes>) = 0;
};
#define LIST(...) static const char *names[] = {__VA_ARGS__}; \\
  extern "C" int GetRegisteredOpCount() { return sizeof names / sizeof *names; } \\
  extern "C" const char **GetAllRegisteredOps() { return names; }
static float &at(void *base, int rank, int64_t *shape, const std::optional<View> &view, int64_t i) {
  int64_t place = view ? view->offset : i;
  for (int d = rank - 1; view && d >= 0; i /= shape[d--]) place += i % shape[d] * view->strides[d];
  return ((float *)base)[place];
}
#define EACH(x) auto view = extra->view(0); float x; \\
  for (int64_t i = 0; i < count(ranks[0], shapes[0]) && (x = at(p[0], ranks[0], shapes[0], view, i), 1); ++i)
"""
SOFT_SHRINK = """
KERNEL(SoftShrink, Info) {
  FLOATS(0);
  if (n != 3 || extra->size() != 2 || !extra->is_scalar(1) || extra->type(1) != 43) return 1;
  float k = *(float *)p[1];
  EACH(x) ((float *)p[2])[i] = x > k ? x - k : x < -extra->real(1) ? x + k : x == x ? 0 : x;
  return 0;
}
"""


def built(source, old_strings=True, level="-O1"):
    Path("k.cc").write_text(COMMON + source)
    flags = ["-std=c++17", "-shared", "-fPIC", level, f"-D_GLIBCXX_USE_CXX11_ABI={int(not old_strings)}"]
    subprocess.run(["c++", *flags, "-o", "k.so", "k.cc"], check=True)
    return "k.so"


def test_an_aot_kernel_of_any_name_gets_its_attribute_its_data_and_its_workspaces(reporting):
    done = reporting("test", built(AOT + LEAKY) + ":Leaky=LeakyReLUExt", "--dtypes", "float32")
    assert (done.status, statuses(done)) == (0, {"LeakyReLUExt": "pass"})
    assert done.json["ops"]["LeakyReLUExt"]["checked"] > 200


def test_a_workspace_that_is_counted_in_elements_is_overrun(reporting):
    library = built(AOT + LEAKY.replace("sizeof(float) * ", "")) + ":Leaky=LeakyReLUExt"
    done = reporting("test", library, "--call", "LeakyReLUExt(float32[5], 0.5)")
    assert "past the end of workspace 1" in kinds(done, "LeakyReLUExt")["memory"]["message"]
    assert replayed(reporting, done, "LeakyReLUExt").status == 1


def test_an_exception_is_a_finding_with_its_text(reporting):
    library = built(AOT + LEAKY.replace("n != 4", "n")) + ":Leaky=LeakyReLUExt"
    done = reporting("test", library, "--call", "LeakyReLUExt(float32[5], 0.5)")
    assert "it has 4 buffers" in kinds(done, "LeakyReLUExt")["raises"]["message"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", ["negative_slope", "a_name_that_needs_the_heap"])
def test_the_other_layout_of_strings_is_named_and_is_no_finding(reporting, level, name):
    library = built(AOT + LEAKY.replace("negative_slope", name), old_strings=False, level=level)
    done = reporting("test", library + ":Leaky=LeakyReLUExt", "--call", "LeakyReLUExt(float32[5], 0.5)")
    assert done.status == 2 and "-D_GLIBCXX_USE_CXX11_ABI=0" in done.err
    assert done.json["ops"]["LeakyReLUExt"]["findings"] == []


@pytest.mark.parametrize(
    ("symbols", "cause"),
    [
        ("Leaky=Elu", "asks for the attribute `negative_slope`, and the op has alpha"),
        ("Leeky=Elu", "exports no Leeky (did you mean `Leaky`?)"),
        ("Leaky", "name its op, as in k.so:Leaky=Add"),
        ("Leaky=Elu,LeakyInit=Elu", "two functions are given for one op"),
    ],
)
def test_a_wrong_mapping_is_named(reporting, symbols, cause):
    done = reporting("test", f"{built(AOT + LEAKY)}:{symbols}", "--call", "Elu(float32[5])")
    assert done.status == 2 and cause in done.err


def test_each_kind_of_attribute_can_be_asked_for_and_init_runs_once_for_a_shape(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
    static int inits;
    INIT(Pad) { return ++inits, 0; }
    KERNEL(Pad, Aot) {
      float *y = (float *)p[1];
      auto pads = extra->rows("paddings");
      y[0] = inits, y[1] = pads.size(), y[2] = pads[0][1], y[3] = extra->has("paddings") + extra->has("no");
      return 0;
    }
    KERNEL(MaxPool, Aot) {
      *(float *)p[1] = (extra->text("pad_mode") == "valid") + 10 * extra->whole("pad_mode")
                       + 100 * extra->wholes("kernel_size")[1] + 1000 * extra->reals("strides").size();
      return 0;
    }"""
    library = Library(tmp_path / built(AOT + source))
    x = vm.Tensor([1.0])
    assert [library.run(ops.Pad(((1, 2),)), [x]).tolist() for _ in range(2)] == [[1, 1, 2, 1]] * 2
    assert library.run(ops.Pad(((0, 3),)), [x]).tolist() == [2, 1, 3, 1]
    assert library.run(ops.MaxPool(2), [vm.Tensor(dtype=vm.float32, shape=(1, 1, 2, 2))]).item() == 2221


def test_an_aot_kernel_may_keep_the_shapes_that_init_got_and_has_an_output_for_what_it_writes(reporting):
    source = """
    struct Kept : Data { int *ranks; int64_t **shapes; const char **dtypes; };
    INIT(Sum) {
      auto kept = new Kept;
      kept->ranks = ranks, kept->shapes = shapes, kept->dtypes = dtypes, extra->data = kept;
      return 0;
    }
    KERNEL(Sum, Aot) {
      auto kept = (Kept *)extra->data;
      if (n != 3 || strcmp(kept->dtypes[2], "float32")) throw std::runtime_error("no output");
      for (int64_t i = 0; i < count(kept->ranks[0], kept->shapes[0]); ++i)
        ((float *)p[2])[i] = ((float *)p[0])[i] += ((float *)p[1])[i];
      return 0;
    }"""
    call = "AssignAdd(float32[2, 3], float32[2, 3])"
    done = reporting("test", built(AOT + source) + ":Sum=AssignAdd", "--call", call)
    assert (done.status, statuses(done)) == (0, {"AssignAdd": "pass"})


@pytest.mark.parametrize(("op", "name"), [("Elu", "alpha"), ("LeakyReLUExt", "negative_slope")])
def test_the_other_strings_are_named_in_a_kernel_that_looks_like_plain_c(reporting, op, name):
    source = f'KERNEL({op}, Aot) {{ FLOATS(0); return extra->real("{name}") > 9; }}'
    library = built(AOT + source, old_strings=False, level="-O2")
    done = reporting("test", library, "--call", f"{op}(float16[5])", f"{op}(float32[5])")
    assert done.status == 2 and "-D_GLIBCXX_USE_CXX11_ABI=0" in done.err
    assert done.json["ops"][op]["findings"] == []


@pytest.mark.parametrize(
    "start", ["int LeakyInit", *(f'extern "C" int {x}' for x in ("Leaky_Init", "LeakyInti", "InitLeaky"))]
)
def test_an_init_that_would_never_be_called_is_named(reporting, start):
    head = f"{start}(int *ranks, int64_t **shapes, const char **, Aot *extra)"
    done = reporting("test", built(AOT + LEAKY.replace("INIT(Leaky)", head)) + ":Leaky=LeakyReLUExt")
    assert done.status == 2 and f"exports {start.split()[-1]}, which is never called" in done.err


def test_a_kernel_in_cplusplus_that_follows_the_plain_interface_keeps_it(reporting):
    source = """
    struct Attribute { const char *name, *text; int64_t count; const double *numbers; };
    KERNEL(Elu, Attribute) {
      FLOATS(0);
      if (string(extra->name) != "alpha") return 1;
      float *x = (float *)p[0], *y = (float *)p[1];
      for (int64_t i = 0; i < count(ranks[0], shapes[0]); ++i)
        y[i] = x[i] > 0 ? x[i] : *extra->numbers * expm1(x[i]);
      return 0;
    }"""
    assert reporting("test", built(source, old_strings=False), "--call", "Elu(float32[9])").status == 0


def test_a_plugin_gets_attributes_as_inputs_and_real_views(reporting):
    done = reporting("test", built(PLUGIN + 'LIST("SoftShrink")' + SOFT_SHRINK), "--dtypes", "float32")
    assert (done.status, statuses(done)) == (0, {"SoftShrink": "pass"})
    careless = (PLUGIN + 'LIST("SoftShrink")' + SOFT_SHRINK).replace("view->offset", "0")
    line = {"op": "SoftShrink", "inputs": [drawn("float32", 2, 3)], "layouts": {"0": "offset"}}
    assert reporting("test", built(careless), "--cases", case_file(line)).status == 1


def test_a_plugin_writes_in_place_and_tells_a_shape_that_depends_on_the_data(reporting):
    source = """
    LIST("InplaceReLU", "Unique")
    KERNEL(InplaceReLU, Info) {
      FLOATS(0);
      if (n != 2 || p[0] != p[1]) return 1;
      EACH(x) at(p[1], ranks[0], shapes[0], view, i) = x < 0 ? 0 : x;
      return 0;
    }
    KERNEL(Unique, Info) {
      FLOATS(0);
      float *y = (float *)p[1];
      int64_t found = 0, j;
      EACH(x) {
        y[found] = x;
        for (j = 0; j < found && y[j] != x;) ++j;
        ((int32_t *)p[2])[i] = j, found += j == found;
      }
      extra->set_shapes(std::make_unique<Shapes>(Shapes{{{found}, {shapes[0][0]}}, {true, true}}));
      return 0;
    }"""
    calls = "--call", "InplaceReLU(float32[3, 7])", "Unique(float32[40])"
    done = reporting("test", built(PLUGIN + source), *calls)
    assert (done.status, statuses(done)) == (0, {"InplaceReLU": "pass", "Unique": "pass"})
    done = reporting("test", built(PLUGIN + source.replace("{found}", "{found + 99}")), *calls)
    assert "there is room for" in kinds(done, "Unique")["memory"]["message"]
    for mistake in (("{true, true}", "{}"), ("{true, true}", "{false, true}"), ("extra->set_shapes", "")):
        done = reporting("test", built(PLUGIN + source.replace(*mistake)), "--ops", "Unique", *calls)
        assert "it set no shape for output 0" in kinds(done, "Unique")["shape"]["message"]


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        ("at(p[0], ranks[0], shapes[0], view, i) = 0", set()),
        ("((float *)p[0])[i] = 0", {"memory"}),
        ("for (float *y = &at(p[0], ranks[0], shapes[0], view, i); y >= p[0];) *y-- = 0", {"memory"}),
    ],
    ids=["right", "ignores the layout", "clears the gaps too"],
)
def test_a_plugin_that_writes_in_place_gets_views(reporting, statement, found):
    source = f'LIST("InplaceZero") KERNEL(InplaceZero, Info) {{ EACH(x) {statement}; return 0; }}'
    views = [record_of(x, {}) for x in cases_of("InplaceZero", ["float32"]) if x.layouts]
    assert {line["layouts"]["0"] for line in views} == set(STRIDED)
    done = reporting("test", built(PLUGIN + source), "--cases", case_file(*views))
    assert (done.status, kinds(done, "InplaceZero").keys()) == (len(found), found)


def test_an_op_that_a_plugin_lists_and_cannot_be_tested_fails_the_run(reporting):
    library = built(PLUGIN + 'LIST("SoftShrink", "Abs", "Mystery")' + SOFT_SHRINK)
    done = reporting("test", library, "--budget", 9)
    assert (done.status, statuses(done)) == (2, {"SoftShrink": "pass"})
    assert "lists Abs, but it exports no such function" in done.err and "lists Mystery" in done.err


X = vm.Tensor([[1.0, 2.0, 3.0]] * 2)
SEEN = [
    (ops.SumExt(), (X, (0, 1), True, vm.float16), ["float32[2, 3]", (0, 1), True, 42]),
    (ops.SumExt(), (X,), ["float32[2, 3]", None, False, None]),
    (ops.StackExt(1), ((X, X),), [("float32[2, 3]",) * 2, 1]),
    (ops.Add(), (X, X.astype(vm.int32)[0]), ["float32[2, 3]", "float32[3]"]),
    (ops.Add(), (X, 2), ["float32[2, 3]", "float32[]"]),
    (ops.AddScalar(), (X, 2.5, 1), ["float32[2, 3]", 2.5, 1]),
    (ops.MSELossExt(), (X, X, "mean"), ["float32[2, 3]", "float32[2, 3]", 1]),
    (ops.FFT(), (X, None, -1, "ortho"), ["float32[2, 3]", None, -1, 2]),
    (ops.Softmax(-1), (X,), ["float32[2, 3]", (-1,)]),
    (ops.ReduceMean(), (X, ()), ["float32[2, 3]", (0, 1), False]),
]


@pytest.mark.parametrize(("op", "args", "seen"), SEEN, ids=lambda x: getattr(x, "name", ""))
def test_a_call_is_passed_as_mindspore_passes_it(op, args, seen):
    def form(x):
        if isinstance(x, vm.Tensor):
            return f"{x.dtype.name}{list(x.shape)}"
        return tuple(map(form, x)) if isinstance(x, tuple) else x

    assert repr(list(map(form, kernel_inputs(op, args)))) == repr(seen)
