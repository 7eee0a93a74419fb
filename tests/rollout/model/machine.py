"""Two or three overlapping rollouts, while people do as they please and syncs die at any write."""

from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from lockstep.errors import BadInput
from lockstep.forge.checks import START_SECONDS
from tests.rollout.model.people import METHODS, People, Services, pick
from tests.rollout.model.promises import Promises
from tests.rollout.model.simulation import Simulation

STEPS = 50  # of one history
SYNCS_TO_SETTLE = 20
KINDS = [*["sync"] * 8, *["person"] * 6, *["services"] * 3, *["upstream"] * 2, "cancel"]

numbers = st.integers(0, 19)
acts = st.tuples(numbers, numbers)  # which habit, and which of its choices
troubles = st.sampled_from([None] * 8 + ["red", "slow", "silence", "refusal"])
syncs = st.fixed_dictionaries(
    {
        "number": numbers,
        "trouble": troubles,
        "death": st.none() | st.tuples(st.integers(0, 7), st.booleans()),
        "race": st.none() | st.tuples(st.integers(0, 5), acts),
    }
)
repositories = st.fixed_dictionaries(
    {
        "merge": st.sampled_from([*METHODS, "squash", None]),
        "register": st.sampled_from([True, True, True, False]),
        "rules": st.sampled_from([None, None, {}, {"ruleset": True}, {"queue": True}]),
    }
)


class Rollouts(RuleBasedStateMachine):
    def __init__(self, simulation):
        super().__init__()
        self.sim, self.is_sound = simulation, False

    @initialize(
        chosen=st.tuples(repositories, repositories),
        is_breaking=st.sampled_from([False, False, True]),
        # With every habit in every history, few would get as far as a merge.
        habits=st.lists(st.sampled_from(People.HABITS), min_size=1, max_size=5),
        head_start=st.integers(0, 2),
    )
    def begin(self, chosen, is_breaking, habits, head_start):
        sim, self.habits = self.sim, habits
        self.people, self.services = People(sim), Services(sim)
        self.promises = Promises(sim, self.people)
        sim.reset(self.promises, is_breaking=is_breaking)
        for repo, each in zip(sim.dependents, chosen, strict=True):
            sim.settings[repo.name] |= {"merge": each["merge"], "register": each["register"]}
            if each["rules"] is not None:
                repo.protect(checks=["gpu"], **each["rules"])
        sim.start(sim.upstream.url)
        sim.start("Util@2.0.0")
        self._sync()
        for _ in range(head_start):
            self.people.move_upstream(0)
        self.is_sound = True

    def _act(self, habit, number):
        getattr(self.people, pick(habit, self.habits))(number)

    def _sync(self, number=None, **mishaps):
        rollouts = self.sim.open_rollouts()
        rollouts = rollouts if number is None or not rollouts else [pick(number, rollouts)]
        self.sim.seen["syncs"] += bool(rollouts)
        statuses = self.sim.sync(rollouts, **mishaps)
        for status in statuses:
            self.promises.said(status)
        return statuses

    # One rule, since Hypothesis would leave some of several out of a history, syncs among them.
    @rule(data=st.data(), kind=st.sampled_from(KINDS))
    def step(self, data, kind):
        self.is_sound = False
        self.sim.seen["steps"] += 1
        self.sim.now += 120
        if kind == "sync":
            self._sync_one(**data.draw(syncs))
        elif kind == "services":
            self.services.work(data.draw(troubles))
        elif kind == "cancel":
            self._cancel(data.draw(numbers))
        elif kind == "person":
            self._act(*data.draw(acts))
        elif bump := self.people.move_upstream(data.draw(numbers)):
            self.sim.start(bump)
        self.is_sound = True

    def _sync_one(self, number, trouble, death, race):
        self.services.work(trouble)
        self._sync(number, death=death, race=race and (race[0], lambda: self._act(*race[1])))

    def _cancel(self, number):
        if len(rollouts := self.sim.open_rollouts()) < 2 or number % 7 != 6:
            return
        cancelled = rollouts.pop(number % len(rollouts))
        before = [each.rows for each in self.sim.sync(rollouts, dry_run=True)]
        self.sim.cancel(cancelled)
        assert [each.rows for each in self.sim.sync(rollouts, dry_run=True)] == before
        self.sim.seen["cancellations"] += 1

    def teardown(self):
        """People have stopped."""
        if not self.is_sound:
            return
        seen = self.sim.seen
        for count in range(1, SYNCS_TO_SETTLE + 1):
            self.sim.now += START_SECONDS + 1  # so that no wait is still running
            was_busy, writes = self.services.work(), self.sim.writes
            statuses = self._sync()
            if not was_busy and self.sim.writes == writes:
                seen["most syncs to settle"] = max(seen["most syncs to settle"], count)
                break
        else:
            raise AssertionError(f"it does not settle: {[each.steps for each in statuses]}")
        seen["histories"] += 1
        for status in statuses:
            assert status.rows and all(
                isinstance(e, BadInput) or "Delete" in e.remedy for _, e in status.errors
            ), status.errors
            for row in status.rows:
                if not row.state.is_final:
                    self.promises.require_true_next_move(status, row)


@contextmanager
def simulated(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        simulation = Simulation(folder, patch)
        with simulation.github:
            yield simulation


def options(histories, *, shrink=False):
    return settings(
        max_examples=histories,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        report_multiple_bugs=False,
    )
