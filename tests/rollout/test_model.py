"""A short, seeded run of the model test. `make fuzz` makes the long one."""

import pytest
from hypothesis import seed
from hypothesis.stateful import run_state_machine_as_test

from lockstep.forge.git import Store
from tests.rollout.model.machine import Rollouts, options, simulated
from tests.rollout.model.memory_git import Objects

pytestmark = pytest.mark.slow


def test_the_promises_hold_in_random_histories(tmp_path):
    with simulated(tmp_path) as simulation:
        run_state_machine_as_test(seed(0)(lambda: Rollouts(simulation)), settings=options(20))
    assert all(simulation.seen[each] for each in ("merges", "registrations", "deaths", "races"))


def test_git_in_memory_answers_as_git_does(tmp_path):
    def answers(git):
        def commit(name, *parents):
            tree = git.with_files(parents[0] if parents else None, {f"a/{name}": b"1", "a.b": b""})
            return git.commit(tree, name, *parents)

        root = commit("root")
        left, right = commit("left", root), commit("tip", commit("right", root))
        head = commit("merge", left, right)
        logs = [("-1", head), ("--first-parent", head), ("--ancestry-path", f"{left}..{head}")]
        logs += [("--reverse", "--no-merges", f"{left}..{head}")]
        found = git.merge_base(f"{head}^", right), git.listing(head), git.tree(head, "a")
        return found, [git.log(*each) for each in logs]

    assert answers(Objects(tmp_path / "memory")) == answers(Store(tmp_path / "real"))
