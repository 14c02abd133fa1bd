"""Sparse tensors, as coordinates or as compressed rows."""
