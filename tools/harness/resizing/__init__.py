"""A call at other sizes. Nothing here knows an op: a guess stands if the op's `infer` accepts it."""
