"""`opvm test` on C kernels, which are compiled here."""

import shutil
import subprocess
from pathlib import Path

import pytest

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


def test_faults_of_memory_are_told_apart(reporting):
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
    assert "SIGSEGV" in said["Ceil"]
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
