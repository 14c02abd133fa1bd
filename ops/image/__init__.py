"""Resizing, sampling, colour and boxes."""
