"""Ops that exchange data between ranks."""
