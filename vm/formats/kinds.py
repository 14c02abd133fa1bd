"""Tells what a file is, by its first bytes or its suffix, so that the wrong one can be refused by name."""

import re
from pathlib import Path
from typing import BinaryIO

from .files import AnyPath

MINDIR = "a MindIR file"
CHECKPOINT = "a checkpoint"
SAFETENSORS = "a safetensors file"
ZIP = "a zip archive or a .npz file"

_STARTS = {
    "an empty file": rb"\Z",
    MINDIR: rb"\n.{1,12}\x12\x09MindSpore",
    CHECKPOINT: rb"\n.{1,5}\n.+?\x12.{1,5}\x08?.{0,40}?\x12[\x04-\x0a](B?Float|U?Int|Bool|Complex)",
    "an encrypted file (decrypt it with MindSpore first)": rb"[\xd8-\xda]\x5e\x3a\x7f",
    "an ONNX model": rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]",
    "a Git LFS pointer (`git lfs pull` fetches the real file)": rb"version https://git-lfs",
    ZIP: rb"PK\x03\x04|PK\x05\x06",
    "a .npy file": rb"\x93NUMPY",
    "a MindSpore Lite model": rb".{4}MSL[12]",
    SAFETENSORS: rb'.{4}\0{4}\{\s*["}]',
}

_NAMES_A_FORMAT = re.compile(
    r"\.(air|bin|bz2|c|ckpt|csv|dat|dot|gguf|gv|gz|h5|html?|jpe?g|jsonl?|mat|md|mindir|ms|np[yz]|om|onnx|opvm"
    r"|pb|pdf|pickle|pkl|png|pth?|py|raw|safetensors|so|svg|tar|toml|tsv|txt|xlsx|xml|xz|ya?ml|zip)"
)


def check_suffix(path: AnyPath, *own: str) -> None:
    """Refuse to write a format, whose suffixes are `own`, under another's name. `net.v1` names none."""
    suffix = Path(path).suffix.lower()
    if suffix not in own and _NAMES_A_FORMAT.fullmatch(suffix):
        advice = f"give the name the suffix {' or '.join(own)}"
        raise ValueError(f"{path}: what is written is not a {suffix} file; {advice}")


def kind_of(file: BinaryIO) -> str | None:
    start = file.read(1024)
    file.seek(0)
    return next((kind for kind, pattern in _STARTS.items() if re.match(pattern, start, re.DOTALL)), None)
