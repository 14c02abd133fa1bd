"""Helpers for op tests."""
