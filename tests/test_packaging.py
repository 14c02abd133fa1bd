import re
import subprocess
import sys
from pathlib import Path

from opvm import registry, vm
from opvm.tools import backends, testing

ROOT = Path(__file__).parents[1]
TOP = ["ops", "registry", "tools", "vm"]
PUBLIC = [registry, vm, backends, testing]


def test_every_package_is_listed_for_the_wheel():
    folders = {path.parent.relative_to(ROOT) for top in TOP for path in (ROOT / top).rglob("*.py")}
    listing = (ROOT / "pyproject.toml").read_text().partition("\npackages = [")[2].partition("]")[0]
    assert sorted(listing.replace('"', "").replace(",", "").split()) == sorted(
        ".".join(["opvm", *folder.parts]) for folder in folders
    )
    assert all((ROOT / top / "py.typed").exists() for top in TOP)


def test_no_public_name_is_ever_dropped():
    listed = (ROOT / "tests/data/formats/exported_names.txt").read_text().split()
    assert sorted(f"{module.__name__}.{name}" for module in PUBLIC for name in module.__all__) == listed


def test_each_public_name_is_in_the_manual():
    shown = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert {name for module in PUBLIC for name in module.__all__} <= shown


def modules_after(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return {name.partition(".")[0] for name in output.splitlines()[-1].split()}


def test_importing_the_ops_loads_no_heavy_library():
    assert not modules_after("import opvm.ops") & {"scipy", "ml_dtypes", "google", "rich", "jinja2"}


def test_the_help_does_not_even_load_numpy():
    assert "numpy" not in modules_after("from opvm.tools.cli import main; main(['--help'])")


def test_an_op_is_known_before_its_module_is_imported_and_brings_in_few_others():
    code = """
import importlib, pkgutil, sys
from opvm import ops
from opvm.registry import reference
announced = reference.names()
assert ops.Tanh.__name__ == "Tanh" and "opvm.ops.nn.convolution" not in sys.modules
for module in pkgutil.walk_packages(ops.__path__, "opvm.ops."):
    importlib.import_module(module.name)
assert reference.names() == announced
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
