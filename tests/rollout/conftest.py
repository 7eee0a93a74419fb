import pytest

from tests.support.hosted import Hosted


@pytest.fixture
def hosted(world, github, pretend):
    return Hosted(world, github, pretend)
