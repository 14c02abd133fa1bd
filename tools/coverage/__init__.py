"""Which ops exist, are tested and pass, and which a model needs. See docs/coverage.md."""
