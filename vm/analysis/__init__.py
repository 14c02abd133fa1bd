"""What can be told about a program, or done to it, without running it."""
