"""Several programs that run together in one process, one for each rank."""
