"""What a run found, compared with what was expected of it."""
