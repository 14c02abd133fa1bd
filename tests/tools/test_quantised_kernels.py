"""`opvm test` passes honest kernels of the quantised ops and casts, and catches real bugs."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.backends import Backend
from opvm.tools.cli import main
from opvm.tools.harness.cases.recipes import made, tensors_of
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.planning.generate import cases_of, dtypes_of, sampled
from opvm.tools.harness.workers.worker import answers
from opvm.vm.values.dtypes import FLOAT8
from support.quantised import BUGS, KERNELS, Planted
from support.runs import replayed, statuses


@cache
def calls(op):
    """The valid calls of a default run in one dtype, which is a half float if the op takes one."""
    dtype = [each.name for each in dtypes_of(op, ["float16"]) or dtypes_of(op, None)][:1]
    return [case for case in cases_of(op, dtype) if not case.why and not case.before]


def failures(backend, cases):
    outcomes = ((case, judge(case, answers(backend, case)[0])) for case in map(made, cases))
    return (f"{case.id}: {outcome.message}" for case, outcome in outcomes if outcome.kind != "pass")


@pytest.mark.parametrize("op", KERNELS)
def test_an_honest_kernel_passes(op):
    cases = [case for case in calls(op) if case.transform in ("", "tiled", "bulk")]
    assert list(failures(Planted(), cases)) == []


@pytest.mark.parametrize(("op", "bug"), [(op, bug) for op in BUGS for bug in BUGS[op]])
def test_a_planted_bug_is_caught(op, bug):
    assert any(failures(Planted(bug), calls(op)))


def test_groups_int4_and_per_token_scales_reach_real_sizes():
    weights = [(case.attributes, tensors_of(case)[1]) for case in calls("WeightQuantBatchMatmul")]
    for dtype in vm.int8, vm.qint4x2:
        own = [(options, weight.shape) for options, weight in weights if weight.dtype == dtype.numpy]
        assert any(options.get("antiquant_group_size") and max(shape) >= 4096 for options, shape in own)
    by_row = [case.args[5] for case in calls("QuantBatchMatmul") if len(case.args) > 5]
    assert any(scales is not None and scales.size >= 4096 for scales in by_row)


class Converter(Backend):
    """A cast with one mistake on its way to or from an 8-bit float."""

    def __init__(self, bug):
        self.bug = bug

    def run(self, op, args):
        x, to = args
        short = to if to in FLOAT8 else x.dtype
        levels = (
            ops.ViewDtype()(vm.Tensor(np.arange(128, dtype=np.uint8)), short).astype(vm.float64).asnumpy()
        )
        levels, x = np.sort(levels[np.isfinite(levels)]), x.astype(vm.float64).asnumpy()
        is_subnormal = abs(x) < levels[4]
        wrong = {
            "flushes results": np.where(is_subnormal, 0, x),
            "saturates": np.clip(x, -levels[-1], levels[-1]),
            "truncates": np.where(
                abs(x) < levels[-1], np.sign(x) * levels[levels.searchsorted(abs(x), "right") - 1], x
            ),
            "breaks ties the other way": x * (1 + (-1e-9 if short is vm.hifloat8 else 1e-9)),
            "goes through float16": vm.Tensor(x, vm.float16),
            "loses NaN": np.where(np.isnan(x), 0, x),
            "": vm.Tensor(x, vm.float32),
        }
        if to is not short:
            wrong = {"flushes inputs": wrong["flushes results"]}
        return vm.Tensor(wrong.get(self.bug, x), to)


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_a_cast_to_an_8_bit_float_must_be_exact(dtype):
    cases = [case for case in sampled("Cast", [dtype.name]) if not case.why]
    bugs = ["", "flushes results", "flushes inputs", "saturates", "truncates", "loses NaN"]
    bugs += ["breaks ties the other way", "goes through float16"]
    with np.errstate(all="ignore"):
        assert [bug for bug in bugs if not any(failures(Converter(bug), cases))] == [""]


def test_a_default_run_tests_the_8_bit_floats_that_a_cast_has_and_no_others(kernel_file, reporting):
    source = """
        @kernel("Cast")
        def cast(op, x, to):
            if to is vm.hifloat8 or to is vm.qint4x2:
                return x
            if to is vm.float8_e5m2:
                raise KeyError(to)
            if to is vm.float8_e4m3fn:
                return right(op, vm.Tensor(np.clip(x.asnumpy().astype(float), -448, 448)), to)
            if getattr(x, "dtype", None) is not vm.float32:
                raise NotImplementedError
            return right(op, x, to)
    """
    done = reporting("test", kernel_file(source))
    found = {name: each["status"] for name, each in done.json["ops"]["Cast"]["dtypes"].items()}
    assert (found["float32"], found["float8_e4m3fn"]) == ("pass", "fail")
    assert not {"float8_e5m2", "hifloat8", "qint4x2"} & found.keys()
    assert statuses(replayed(reporting, done, "Cast")) == {"Cast": "fail"}


@pytest.mark.parametrize("dtype", ["hifloat8", "qint4x2"])
def test_a_kernel_that_moves_data_is_tested_on_request_and_its_finding_replays(dtype, kernel_file, reporting):
    name = kernel_file("kernel('Identity')(lambda op, x: x[::-1] if x.ndim == 2 else x)")
    done = reporting("test", name, "--dtypes", dtype, "--budget", 30)
    assert statuses(done) == statuses(replayed(reporting, done, "Identity")) == {"Identity": "fail"}
    assert f"{dtype}[" in done.out


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_kernel_gets_the_bytes_and_the_names_of_the_dtypes_that_it_declares(reporting):
    Path("k.c").write_text("""
        #include <stdint.h>
        #include <string.h>
        const char *Identity_dtypes(void) { return "float8_e4m3fn hifloat8 qint4x2"; }
        int Identity(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes) {
            int64_t n = 1;
            for (int i = 0; i < ndims[0]; i++) n *= shapes[0][i];
            memcpy(params[1], params[0], n);
            return !strstr(Identity_dtypes(), dtypes[0]);
        }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "k.so", "k.c"], check=True)
    found = reporting("test", "k.so", "--budget", 60).json["ops"]["Identity"]["dtypes"]
    assert {name: each["status"] for name, each in found.items()} == dict.fromkeys(
        ("float8_e4m3fn", "hifloat8", "qint4x2"), "pass"
    )


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_a_program_reads_8_bit_floats_as_values_or_as_bits_and_saves_float32(
    dtype, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    Path("p.opvm").write_text(f"version = 1\ndef main(x: {dtype.name}[2]):\n return Identity(x)")
    bits = ops.ViewDtype()(vm.Tensor([1.5, -3], dtype), vm.uint8).asnumpy()
    for array in np.float32([1.49, -3]), bits.view("V1"), vm.Tensor([1.5, -3], dtype).asnumpy():
        np.save("x.npy", array)
        assert main(["run", "p.opvm", "--input", "x.npy", "--output", "y.npz"]) == 0
        with np.load("y.npz") as saved:
            assert (saved["arr_0"].dtype, saved["arr_0"].tolist()) == (np.float32, [1.5, -3])
    np.save("x.npy", bits)
    assert main(["run", "p.opvm", "--input", "x.npy"]) == 2
    assert "may hold its bits" in capfd.readouterr().err
