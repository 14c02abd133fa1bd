"""Reductions, scans, norms and Fourier transforms."""
