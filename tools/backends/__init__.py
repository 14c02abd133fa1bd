"""The code under test: Python kernels, a C library, MindSpore, or a plugin. See docs/back-ends.md."""

from .base import Backend, BackendError

__all__ = ["Backend", "BackendError"]
