"""All that the watcher says."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lockstep.bisect import views as culprits
from lockstep.ecosystem.manifest import Watch
from lockstep.english import listed
from lockstep.journal.rollouts import digest
from lockstep.journal.watch import Traced
from lockstep.judge.finding import Standing
from lockstep.plan.views.json_view import errors_json
from lockstep.render import markdown
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.views import terminal as rollouts
from lockstep.rollout.views.markdown import progress
from lockstep.watch.health import Health, can_cap
from lockstep.watch.release_policy import ReleaseGroup
from lockstep.watch.summary import Cap, News, WatchSummary

ISSUE_TITLE = "What the schedule has found"
ISSUE_MARKER = "<!-- lockstep: schedule -->"
ISSUE_BODY = (
    f"{ISSUE_MARKER}\nlockstep comments here when it has found the commit that broke a repository, "
    "and when a cap can be lifted."
)


def news_of(found: WatchSummary, policy: Watch) -> Iterator[News]:
    mains = {each.repo.name: each.repo.tree for each in found.healths if each.line == "main"}
    for health in found.healths:
        if health.line == "main" or health.repo.tree != mains.get(health.repo.name):
            yield from _of_health(health)
    for traced in found.traced:
        yield from _of_culprit(traced, found.healths, policy)
    for group, why in found.waiting:
        repos = listed(dict.fromkeys(each.repo for each in group.behind))
        text = f"{_title(group)}: outside the bounds of {repos}. {why}"
        yield News(
            f"release {' '.join(each.name for each in group.releases)}", _title(group) + why, text
        )
    yield from map(_of_cap, found.caps)
    for status in found.rollouts.values():
        yield from _of_rollout(status)


def _of_health(health: Health) -> Iterator[News]:
    if not (retested := health.retested):
        return
    subject = f"{health.line} {health.repo.name}"
    name = health.repo.name + (", as released," if health.line == "release" else "")
    word = "green" if retested.green else "red" if retested.failed else "unproven"
    # That a release passes is news only after it has failed.
    is_quiet = health.line == "release" and not retested.failed and not health.was_red
    if not is_quiet:
        state = " ".join([word, *retested.failed.values()])
        yield News(subject, state, f"{name} is {word}. {retested.reason}")
    if (blamed := health.blamed) and blamed.reason:
        yield News(f"cause {subject}", str(blamed.key), f"{name} {blamed.cell}: {blamed.reason}")


def _of_culprit(traced: Traced, healths: Sequence[Health], policy: Watch) -> Iterator[News]:
    culprit = traced.culprit
    lines = {each.line: each for each in healths if each.repo.name == culprit.repo}
    text = [*culprits.sentences(culprit), *filter(None, [culprits.commit_url(culprit)])]
    if (main := lines.get("main")) and main.culprit:
        if culprit.package in (*policy.ignore, *policy.hold):
            text.append(f"The manifest says to leave {culprit.package} alone.")
        elif not culprit.cap_below:
            text.append("No bound tells two builds apart; the registry can yank the bad one.")
        elif not can_cap(main.repo, culprit):
            entry = f'{culprit.package} = "<{culprit.cap_below}"'
            text.append(f"It has no bound to cap. To keep it out, depend on it with `{entry}`.")
    is_needed = not ("release" in lines and lines["release"].is_green)
    subject = f"culprit {culprit.repo} {culprit.package} {culprit.bad}"
    registry, patch = next(iter(traced.patches.items() if is_needed else ()), ("", ""))
    text += [culprits.patch_advice(registry)] * bool(patch)
    yield News(subject, "", " ".join(text), patch, needs_a_person=True)


def _of_cap(cap: Cap) -> News:
    (repo, path, entry, release), tried = cap.exclusion, cap.tried
    origin = f", since {cap.set_by.sha[:7]} ({cap.set_by.subject})" if cap.set_by else ""
    text = f'{repo} keeps {release.name} {release.version} out with `"{entry}"` in {path}{origin}. '
    passes = bool(tried and tried.standing is Standing.PASSED)
    if not tried:
        text += cap.untried or "It is being tested."
    elif passes:
        command = f"lockstep start {' '.join(cap.group.specs)} --only {repo}"
        text += f"It passes{' with adapted code' * tried.is_adapted}. To lift the cap: `{command}`"
    else:
        text += f"The cap stays: {tried.reason or 'no suite has passed with it.'}"
    return News(f"cap {repo} {release.name} {entry}", text, text, needs_a_person=passes)


def _of_rollout(status: RolloutStatus) -> Iterator[News]:
    name, started = status.name, status.started
    title = status.title
    if started.cap_below:
        title = f"a cap on {started.upstreams[0].packages[0]} below {started.cap_below}"
    text = f"{name}: {title}, {progress(status)}. {status.issue or ''}".strip()
    yield News(f"rollout {name}", str(status.ended), text)
    for row in status.rows:
        pull = row.pull if row.pull and row.pull not in row.next else ""
        said = " ".join(filter(None, [row.reason, row.next, pull]))
        text = f"{name}: {row.repo}: {row.state.words}. {said}"
        yield News(f"rollout {name} {row.repo}", f"{row.state} {row.pull}", text)


def _title(group: ReleaseGroup) -> str:
    return listed(f"{each.name} {each.version}" for each in group.releases)


def terminal(found: WatchSummary, news: Sequence[News], *, dry_run: bool) -> str:
    lines = [*filter(None, [found.stale])]
    lines += ["\n".join(filter(None, [each.text, each.patch.rstrip("\n")])) for each in news]
    if dry_run:
        due = (each for each in found.healths if not (each.is_settled or each.error))
        lines += [f"would: {each.repo.name}: test its {each.line}" for each in due]
        steps = (step for status in found.rollouts.values() for step in status.steps)
        lines += [f"would: {step.repo}: {step}" for step in steps]
    return "\n".join(lines)


def as_json(found: WatchSummary, news: Sequence[News]) -> dict[str, Any]:
    return {
        "stale": found.stale,
        "news": [{"subject": each.subject, "text": each.text} for each in news],
        "retests": [
            {"repo": each.repo.name, "line": each.line, "settled": each.is_settled}
            | (
                each.retested.model_dump(include={"commit", "green", "reason"})
                if each.retested
                else {}
            )
            for each in found.healths
        ],
        "culprits": [culprits.as_json(each.culprit, each.patches) for each in found.traced],
        **rollouts.as_json(list(found.rollouts.values())),
        "errors": errors_json(found.errors),
    }


def marker(news: News) -> str:
    return f"<!-- lockstep: news {digest(news.subject)} -->"


def comment(news: News) -> str:
    links = re.findall(r"https?://\S+/commit/[0-9a-f]{40}", news.text)[-1:]
    return markdown.page([marker(news), markdown.sentence(news.text, links), _fenced(news.patch)])


def _fenced(patch: str) -> str:
    """Defused, it would no longer apply; so one that needs defusing is left to the log."""
    content = re.sub(r"(?m)^@@ [-+,\d ]+ @@", "", patch)
    if "`" in content or markdown.defused(content) != content:
        return "It is in the log of the run."
    return patch and f"```diff\n{patch}```"
