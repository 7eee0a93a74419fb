"""The order in which local jobs start."""

import pytest

from tests.support.pretend import pretend_result
from tests.support.scenes import OLD, propose

SECONDS = {"Ant": 10, "Bee": 30, "Cat": 20, "Whale": 600}


@pytest.mark.parametrize(
    ("slots", "order"), [(2, ["Whale", "Ant", "Bee", "Cat"]), (1, ["Ant", "Bee", "Cat", "Whale"])]
)
def test_a_suite_that_would_end_alone_starts_first(world, pretend, slots, order):
    world.add("Base1", code=OLD)
    for name in SECONDS:
        world.add(name, deps={"Base1": "1"})
    world.manifest["runners"] = {"local": {"kind": "local", "max_jobs": slots}}
    pretend.answer = lambda job: pretend_result(job).model_copy(
        update={"seconds": SECONDS[job.environment.subject.name]}
    )

    def started(version):
        pretend.jobs = []
        assert pretend.run(world, "test", propose(world, version, OLD)).code == 0
        return list(dict.fromkeys(job.environment.subject.name for job in pretend.jobs))

    assert started("1.1.0") == list(SECONDS)
    assert started("1.2.0") == order
