import pytest

from tests.support.scenes import OLD, mid


@pytest.fixture
def pair(world):
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    return world
