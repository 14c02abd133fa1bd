"""A kernel gets views, and one Tensor twice. A fault that needs a layout is saved with it."""

from pathlib import Path

import pytest
from support.runs import case_file, drawn, kinds, replayed

BLIND = """
    @kernel("Minimum")
    def _(op, x, y):
        result = right(op, x, y)
        is_blind = isinstance(x, vm.Tensor) and x.size > 1 and ({})
        return right(op, x - 1, y - 1) if is_blind else result
"""
BUGS = {
    "transposed": ("x.ndim > 1 and x.stride()[-2] == 1 < min(x.shape[-2:])", "transposed|reversed|channels"),
    "gaps": ("x.shape[-1] > 1 and min(x.stride()) == 2", "every other"),
    "padded rows": ("x.ndim > 1 and x.stride()[-1] == 1 and x.stride()[-2] > x.shape[-1]", "narrowed"),
    "offset": ("x.is_contiguous() and x.storage_offset()", "offset|narrowed"),
    "stride 0": ("any(n > 1 and not step for n, step in zip(x.shape, x.stride()))", "broadcast"),
    "one Tensor twice": ("x is y", "same as 0"),
}


@pytest.mark.parametrize(("condition", "layouts"), BUGS.values(), ids=BUGS)
def test_a_layout_bug_is_caught_and_replayed(reporting, kernel_file, condition, layouts):
    done = reporting("test", kernel_file(BLIND.format(condition)), "--dtypes", "int32")
    finding = kinds(done, "Minimum")["value"]
    [layout] = finding["case"]["layouts"].values()
    assert done.status == 1 and layout.startswith(tuple(layouts.split("|")))
    assert ("x1 is the same Tensor as x0" if layout == "same as 0" else "x0 is a view") in done.out
    assert replayed(reporting, done, "Minimum").status == 1
    kernel_file(BLIND.format(False))
    assert replayed(reporting, done, "Minimum").status == 0


def test_a_hang_that_needs_a_layout_is_replayed(reporting, kernel_file):
    """A hang is saved as it was met, without shrinking."""
    name = kernel_file("""
        import time

        @kernel("Ceil")
        def _(op, x):
            while x is not None and any(n > 1 and not step for n, step in zip(x.shape, x.stride())):
                time.sleep(1)
            return right(op, x)
    """)
    done = reporting("test", name, "--dtypes", "float32", "--timeout", 1)
    assert "hang" in kinds(done, "Ceil")
    again = replayed(reporting, done, "Ceil")
    assert (again.status, again.err) == (1, "")


STEPS = {
    "transposed": ([12, 1, 3], 0, False),
    "reversed axes": ([1, 2, 6], 0, False),
    "channels last": ([12, 1, 3], 0, False),
    "every other": ([24, 8, 2], 0, False),
    "narrowed": ([21, 7, 1], 1, False),
    "offset": ([12, 4, 1], 3, True),
    "broadcast 1": ([4, 0, 1], 0, False),
}


def test_a_kernel_sees_the_strides_of_each_layout_and_still_gets_the_right_array(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Neg")
        def _(op, x):
            with open("seen.txt", "a") as file:
                print((list(x.stride()), x.storage_offset(), x.is_contiguous()), file=file)
            return vm.Tensor(-x.asnumpy())
    """)
    lines = ({"op": "Neg", "inputs": [drawn("bfloat16", 2, 3, 4)], "layouts": {"0": each}} for each in STEPS)
    done = reporting("test", name, "--cases", case_file(*lines))
    assert (done.status, done.json["ops"]["Neg"]["covers"]["strided"]) == (0, len(STEPS))
    assert Path("seen.txt").read_text().splitlines() == list(map(str, STEPS.values()))
