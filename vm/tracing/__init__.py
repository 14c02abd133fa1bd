"""From Python functions to programs."""
