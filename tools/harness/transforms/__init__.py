"""Transforms that fit every op. Each turns an op's small samples into calls that ask something else."""
