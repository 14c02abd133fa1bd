"""Attention. `formula` has it once, and the ops only arrange its arguments. See docs/attention.md."""
