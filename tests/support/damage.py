"""Feed damaged copies of our own files to the readers. `python -m support.damage N` tries N of them."""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from opvm import vm

from .programs import EXAMPLES, model_path
from .values import DATA

WORDS = [
    b"(",
    b")",
    b",",
    b"None",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"[",
    b"]",
    b'"',
    b"U",
    b"\0",
    b"*",
    b"=",
    b"\n",
    b"x",
]
MODELS = [
    "control_closure",
    "effect_setitem",
    "infer_external_data",
    "v20_effect_scatter",
    "v20_infer_dynamic_batch",
]
SOURCES = [
    *map(model_path, MODELS),
    DATA / "formats/program_v1.opvm",
    EXAMPLES / "counter.opvm",
    DATA / "formats/program_v1.weights.ckpt",
    DATA / "formats/mindspore_crc.ckpt",
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        kind = rng.choice(["byte"] * 6 + ["small", "cut", "drop", "word", "copy"])
        if kind in ("byte", "small"):
            content[at : at + 1] = [rng.randrange(rng.choice([128, 256]) if kind == "byte" else 40)]
        elif kind == "cut":
            del content[at:]
        elif kind == "drop":
            del content[at : at + rng.randint(1, 8)]
        else:
            content[at : at + rng.randint(0, 4)] = (
                rng.choice(WORDS) if kind == "word" else content[other : other + 9]
            )
    return bytes(content)


def loaded_of(seeds, folder):
    """How many of the damaged files load. Each of the others raised a FormatError that names a file."""
    shutil.copytree(model_path("infer_external_data").parent, folder, dirs_exist_ok=True)
    shutil.copy(DATA / "formats/program_v1.weights.ckpt", folder)
    loaded = 0
    for seed in seeds:
        rng = random.Random(seed)
        source = rng.choice(SOURCES)
        path = folder / f"damaged{source.suffix}"
        path.write_bytes(damaged(source.read_bytes(), rng))
        try:
            (vm.load_checkpoint if source.suffix == ".ckpt" else vm.load)(path)
            loaded += 1
        except vm.FormatError as error:
            assert str(error).startswith(str(folder)), f"seed {seed}: {error}"
        except Exception as error:
            raise AssertionError(f"seed {seed}: {error!r}") from error
    return loaded


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(loaded_of(range(int(sys.argv[1])), Path(scratch)), "loaded, and the rest were refused")
