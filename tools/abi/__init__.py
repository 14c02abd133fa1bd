"""MindSpore's binary interfaces: how a call reaches a kernel, and the C++ that both sides need."""
