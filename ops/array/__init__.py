"""Ops that move, select and create elements, with little or no arithmetic."""
