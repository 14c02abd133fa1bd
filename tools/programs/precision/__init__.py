"""The work of `opvm precision`: what a half float does to each call of a program."""
