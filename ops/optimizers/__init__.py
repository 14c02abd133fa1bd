"""Ops that take one step of an optimizer, and write the variable and its slots."""
