"""The tokens that order effects. They carry no data: the order is in the edges that pass them on."""


class Monad:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


U = Monad("U")
"""Orders reads and writes of memory."""

IO = Monad("IO")
"""Orders printing."""
