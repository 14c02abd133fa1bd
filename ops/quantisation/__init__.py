"""Quantised data and products, and the ops of quantisation-aware training."""
