"""Fused ops of a user's own. See docs/fused-ops.md."""
