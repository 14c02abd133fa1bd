"""What `opvm run`, `show` and `verify` do with a program."""
