"""Writes the files that are generated from the ops, or from an installed MindSpore."""
