"""Random numbers, and the distributions that a kernel's numbers must follow."""
