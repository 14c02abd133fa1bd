"""What users do with the reference: the command line, testing and coverage."""
