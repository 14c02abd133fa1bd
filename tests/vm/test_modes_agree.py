"""Random functions of reads, writes, prints, branches and loops do the same in every mode."""

import contextlib
import io
import warnings

import pytest
from opvm import ops, vm
from opvm.tools.testing import run_with_mode
from support.functions import random_function
from support.values import assert_same, plain


def traced(function, optimized):
    """It runs the function as a saved program does: with real loops, and no Python beside it."""

    def run(x, mode):
        try:
            program = vm.trace(function, x)
        except TypeError as error:
            warnings.warn(str(error), stacklevel=1)
            return function(x)
        assert not vm.verify(program)
        return (vm.optimize(program) if optimized else program)(x)

    return run


def observed(seed, mode):
    function, parameters = random_function(seed)
    run = traced(function, seed % 2) if mode == "traced" else run_with_mode(function)
    results = []
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as eager:
        warnings.simplefilter("always")
        for values in ([1, 2], [5, -3], [1, 2]):
            x = vm.Tensor(values)
            with vm.lazy() if mode == "lazy" else contextlib.nullcontext():
                outputs = run(x, mode="pynative" if mode == "lazy" else mode)
            results.append(plain((outputs, x, parameters)))
            ops.AssignAdd()(parameters[0], vm.Tensor([1, 1]))
            results.append(plain(outputs) if mode != "traced" else ...)  # a program's outputs are values
    return (results, printed.getvalue()), bool(eager)


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in range(0, 100, 20)], ids=str)
def test_outputs_parameters_and_prints_are_equal(seeds):
    ran_eagerly = 0
    for seed in seeds:
        print("seed", seed)
        expected, _ = observed(seed, "pynative")
        for mode in ("kbk", "graph", "lazy", "traced"):
            got, fell_back = observed(seed, mode)
            assert_same(expected, got)
            ran_eagerly += fell_back
    assert ran_eagerly < len(seeds) / 2, "too few of the functions were really traced"
