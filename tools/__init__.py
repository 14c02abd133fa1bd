"""Tools built on the reference: the command line, testing and coverage."""
