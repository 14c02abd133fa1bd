import pytest
from opvm.vm import context
from support.mirror import Mirror


@pytest.fixture(autouse=True)
def among_ranks():
    """The tests that take every op call a collective as one rank of a group."""
    with context.setting(context.place, Mirror()):
        yield
