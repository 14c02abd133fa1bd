"""Tells by its first bytes what a file is, so that the wrong one can be refused by name."""

import re
from typing import BinaryIO

MINDIR = "a MindIR file"
CHECKPOINT = "a checkpoint"

_STARTS = {
    "an empty file": rb"\Z",
    MINDIR: rb"\n.{1,12}\x12\x09MindSpore",
    CHECKPOINT: rb"\n.{1,5}\n.+?\x12.{1,5}\x08?.{0,40}?\x12[\x04-\x0a](B?Float|U?Int|Bool|Complex)",
    "an encrypted file (decrypt it with MindSpore first)": rb"[\xd8-\xda]\x5e\x3a\x7f",
    "an ONNX model": rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]",
    "a Git LFS pointer (`git lfs pull` fetches the real file)": rb"version https://git-lfs",
    "a zip archive or a .npz file": rb"PK\x03\x04",
    "a .npy file": rb"\x93NUMPY",
    "a MindSpore Lite model": rb".{4}MSL[12]",
    "a safetensors file": rb'.{4}\0{4}\{"',
}


def kind_of(file: BinaryIO) -> str | None:
    start = file.read(1024)
    file.seek(0)
    return next((kind for kind, pattern in _STARTS.items() if re.match(pattern, start, re.DOTALL)), None)
