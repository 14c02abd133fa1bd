"""Which ops exist, are tested and pass, and which a model needs. docs/coverage.md explains."""
