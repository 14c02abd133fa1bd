"""State, control flow, and ops on Python numbers, tuples and lists."""
