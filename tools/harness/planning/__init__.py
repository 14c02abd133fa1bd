"""Which calls a run makes: the default ones of an op, or those that a user has spelled out or a model has."""
