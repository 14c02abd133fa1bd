"""The things under test: Python kernels, a C library, MindSpore, or a plugin. docs/back-ends.md explains."""

from .base import Backend, BackendError

__all__ = ["Backend", "BackendError"]
