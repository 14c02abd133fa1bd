"""Reductions, products, linear algebra, Fourier transforms and random numbers."""
