"""`opvm test` on C kernels, which are compiled here."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from opvm import ops, vm
from opvm.tools.backends.libraries.library import Library
from support.runs import case_file, drawn

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels.c"
HEADER = """
#include <math.h>
#include <stdint.h>
#include <string.h>
#define KERNEL(Op, names, body) \\
    const char *Op##_dtypes(void) { return names; } \\
    int Op(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes) { \\
        float *x = params[0], *y = params[nparam - 1]; \\
        int64_t n = 1, i; \\
        for (i = 0; i < ndims[0]; i++) n *= shapes[0][i]; \\
        body; \\
        return 0; \\
    }
"""


def compiled(source):
    Path("kernels.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "kernels.so", "kernels.c", "-lm"], check=True)
    return "kernels.so"


def test_the_example_passes_in_the_dtypes_that_it_has(reporting):
    done = reporting("test", compiled(EXAMPLE.read_text()))
    passing = {
        name: [dtype for dtype, each in op["dtypes"].items() if each["status"] == "pass"]
        for name, op in done.json["ops"].items()
    }
    assert done.status == 0
    assert passing["Square"] == ["float32", "float64"] and passing["Softmax"] == ["float32"]
    assert "float32" in passing["Add"] and "float64" not in passing["Add"]
    assert done.json["has"] == {"Add": None, "Softmax": ["float32"], "Square": ["float32", "float64"]}


def test_faults_of_memory_are_distinguished(reporting):
    library = compiled(
        HEADER
        + """
        KERNEL(Abs, "float32", for (i = 0; i < n / 4 * 4; i++) y[i] = fabsf(x[i]))
        KERNEL(Identity, "float32", memcpy(y, x, (n + 3) / 4 * 16))
        KERNEL(Neg, "float32", for (i = 0; i < n; i++) y[i] = x[i] = -x[i])
        KERNEL(Floor, "float32", for (i = 0; i < n; i++) y[i] = floorf(x[i]); y[-1] = 0)
        KERNEL(Ceil, "float32", for (i = 0; i < n; i++) y[i] = ceilf(x[i]); if (!n) *(volatile int *)0 = 1)
        KERNEL(Invert, "uint8", for (i = 0; i < n; i++) ((uint8_t *)y)[i] = ~((uint8_t *)x)[i])
        KERNEL(AssignAdd, "float32", for (i = 0; i < n; i++) x[i] += y[i])
        KERNEL(LeakyReLUExt, "float32", for (i = 0; i < n; i++)
            y[i] = x[i] < 0 ? x[i] * *(double *)params[1] : x[i]; if (strcmp(dtypes[1], "float64")) return 1)
        """
    )
    done = reporting("test", library, "--budget", 80)
    said = {name: " ".join(f["message"] for f in op["findings"]) for name, op in done.json["ops"].items()}
    assert "unwritten" in said["Abs"]
    assert "past the end of output 0" in said["Identity"]
    assert "input 0 must be left unchanged" in said["Neg"]
    assert "before the start of output 0" in said["Floor"]
    assert "SIGSEGV" in reporting("test", library, "--ops", "Ceil").out
    # Invert's right answers include the poison, 0xFF.
    assert [done.json["ops"][name]["status"] for name in ("Invert", "AssignAdd", "LeakyReLUExt")] == [
        "pass"
    ] * 3


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("int missing(void); int Abs(void) { return missing(); }", "missing"),
        ("int my_abs(void) { return 0; }", "no symbol that is named after an op"),
        (HEADER + 'KERNEL(Abs, "half", )', "Abs_dtypes(): 'half' is not a dtype"),
    ],
    ids=["undefined symbol", "no op", "unknown dtype"],
)
def test_a_library_that_cannot_be_used_gets_the_reason(reporting, source, cause):
    done = reporting("test", compiled(source))
    assert done.status == 2 and cause in done.err and "kernels.so cannot be loaded" in done.err


def test_a_symbol_that_nearly_names_an_op_fails_the_run_that_would_have_called_it(reporting):
    library = compiled(
        HEADER
        + """
        KERNEL(Neg, "float32", for (i = 0; i < n; i++) y[i] = -x[i])
        KERNEL(soft_max, "float32", )
        int Relu(void) { return 0; }
        int Sigmod(void) { return 0; }
        int Tahn(void) { return 0; }
        int Sqr(void) { return 0; }
        int Ceill(void) { return 0; }
        const char *Floor_dtypes(void) { return "float32"; }
        """
    )
    done = reporting("test", library, "--budget", 5)
    named = [re.search(r"exports (\w+)", each)[1] for each in done.json["problems"]]
    assert (done.status, named) == (2, ["Ceill", "Relu", "Sigmod", "Sqr", "Tahn", "soft_max", "Floor_dtypes"])
    assert done.json["ops"]["Neg"]["status"] == "pass" and "did you mean Sigmoid?" in done.err
    assert reporting("test", library, "--budget", 5, "--ops", "Neg").status == 0
    Path("m.opvm").write_text("version = 1\ndef main(x: float32[2]):\n    return ReLU(Neg(x))")
    done = reporting("diff", "m.opvm", "--backend", library)
    assert done.status == 2 and "Relu" in done.err and "Sigmod" not in done.err
    assert "exports Relu" in reporting("coverage", "--backend", library, "--model", "m.opvm").out


def test_helpers_and_the_c_librarys_functions_are_not_reported(reporting):
    helpers = ["neg", "NegInit", "Neg2", "NegKernel", "Count", "Shapes", "Clip", "Init"]
    helpers += ["parse_dtypes", "count_elements", "sigmoid", "max"]
    source = HEADER + 'KERNEL(Neg, "float32", for (i = 0; i < n; i++) y[i] = -x[i])\n'
    source += "double erfc(double x) { return x; }\n" + "".join(
        f"void {name}(void) {{}}\n" for name in helpers
    )
    done = reporting("test", compiled(source), "--budget", 5)
    assert (done.status, done.err) == (0, "") and re.findall(r"exports (\w+)", done.out) == ["max", "sigmoid"]


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_a_kernel_without_c_linkage_is_named(reporting):
    Path("k.cc").write_text('extern "C" int Neg() { return 1; }\nint ReLU(int, void **, int *) { return 0; }')
    subprocess.run(["c++", "-shared", "-fPIC", "-o", "k.so", "k.cc"], check=True)
    assert (
        'ReLU, which is never called (declare it extern "C")' in reporting("test", "k.so", "--budget", 1).err
    )


def test_a_kernel_gets_packed_data_and_one_buffer_for_one_tensor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = HEADER + 'KERNEL(Add, "float32", for (i = 0; i < n; i++) y[i] = x[i] + 10 * (x == params[1]))'
    library, x = Library(tmp_path / compiled(source)), vm.Tensor([[1.0, 2.0], [3.0, 4.0]]).T
    assert library.run(ops.Add(), (x, vm.Tensor(x))).tolist() == [[1, 3], [2, 4]]
    assert library.run(ops.Add(), (x, x)).tolist() == [[11, 13], [12, 14]]


def test_a_kernel_that_reads_packed_data_passes_in_each_layout(reporting):
    library = compiled(HEADER + 'KERNEL(Neg, "float32", for (i = 0; i < n; i++) y[i] = -x[i])')
    layouts = (
        "transposed",
        "reversed axes",
        "channels last",
        "every other",
        "narrowed",
        "offset",
        "broadcast 1",
    )
    lines = ({"op": "Neg", "inputs": [drawn("float32", 2, 3, 4)], "layouts": {"0": each}} for each in layouts)
    done = reporting("test", library, "--cases", case_file(*lines))
    assert (done.status, done.json["ops"]["Neg"]["counts"]) == (0, {"pass": 7})
