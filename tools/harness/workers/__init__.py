"""The processes in which back ends and testers run."""
