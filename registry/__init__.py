"""From a primitive's name to its class and its implementation."""

from .registry import Registry, UnknownOpError, get_vm_impl_fn, reference, vm_impl_registry

__all__ = ["Registry", "UnknownOpError", "get_vm_impl_fn", "reference", "vm_impl_registry"]
