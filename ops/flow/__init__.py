"""State, control flow, printing, and ops on Python numbers, tuples and lists."""
