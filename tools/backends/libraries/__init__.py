"""Shared libraries of kernels: plain C, Custom AOT, and op plugins."""
