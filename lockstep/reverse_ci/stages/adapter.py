"""The adapter command's tries. Each is a job, so that its answer is stored and asked for once."""

import hashlib
from collections.abc import Callable, Sequence

from lockstep.adapt.command import Brief, FailedTry, from_result
from lockstep.ecosystem.manifest import Adapter
from lockstep.errors import LockstepError
from lockstep.forge.git import Store
from lockstep.job.document import Job, Task
from lockstep.judge.finding import Finding
from lockstep.reverse_ci.adaptations import Chain
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.progress import Progress
from lockstep.scheduler.tasks import JobRequest, Pending


def adapter_job(store: Store, adapter: Adapter, repo: str, tree: str, brief: Brief) -> Job:
    """Keyed by all that the command is given, and not by what it answers."""
    call = brief.call(store, adapter.command, tree)
    task = Task(timeout=adapter.timeout, sandbox=adapter.sandbox)
    key = hashlib.sha256(f"{task!r} {call.model_dump_json()}".encode()).hexdigest()[:20]
    label = f"{repo}, adapter command, try {len(brief.earlier) + 1}"
    return Job(key=key, label=label, task=task, adapter=call)


def by_command(
    progress: Progress,
    broken: Outcome,
    fixes: Sequence[Change],
    test: Callable[[Chain], Pending[Outcome]],
) -> Pending[Outcome | None]:
    """Each try starts from what the written rules have done, and hears why the last failed."""
    store = progress.session.store
    adapter = progress.session.manifest.adapter
    name = broken.change.main.name
    if not (adapter and progress.options.commands):
        return None
    sources = progress.sources[name]
    *_, start = (), *sources.by_rules(())
    tree = sources.tip(start)
    diffs = [(each.main.name, store.diff(each.main.tree, each.adapted.tree)) for each in fixes]
    uses = sources.uses(start, broken.errors)
    brief = Brief(sources.crossings, failure_text(broken.findings), uses, diffs)
    for _ in range(adapter.attempts):
        job = adapter_job(store, adapter, name, tree, brief)
        result = yield from progress.result_store.result(JobRequest(job, "local"))
        try:
            adaptation = from_result(store, tree, result)
            why = "The adapter command changed nothing."
        except LockstepError as error:
            adaptation, why = None, str(error)
        if adaptation:
            if (outcome := (yield from test((*start, adaptation)))).is_repaired:
                return outcome
            why = failure_text(outcome.findings)
        else:
            sources.rejected.append(why)
        brief = brief._replace(earlier=(*brief.earlier, FailedTry(why, result.patch)))
    return None


def failure_text(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in (each for each in findings if not each.passes and not each.held_back):
        lines += [f"{finding.label} is {finding.verdict}. {finding.reason}", *finding.blockers]
        if result := finding.candidate:
            lines += [result.error, _thrown(result.thrown_at)]
        for each in finding.failures:
            lines += [f"{each.location}: {each.expression}", each.message, _thrown(each.thrown_at)]
    return "\n".join(filter(None, map(str.strip, lines)))


def _thrown(place: str) -> str:
    return place and f"It was thrown at {place}."
