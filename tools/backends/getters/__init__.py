"""Getters that were written for MindSpore's own `vm_impl_registry`."""
