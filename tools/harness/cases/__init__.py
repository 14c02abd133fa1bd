"""Where cases come from: an op's samples, and case files."""
