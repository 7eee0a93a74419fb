"""What a bisection found, in words and as JSON."""

from collections.abc import Mapping
from typing import Any

from lockstep.english import count, some
from lockstep.journal.culprit import Culprit, Suspect


def sentences(culprit: Culprit) -> list[str]:
    """The answer first."""
    name, (*others, last) = culprit.package, culprit.suspects
    what = f"{name} {culprit.bad}" if culprit.bad else f"An unreleased commit of {name}"
    lines = [f"{what} breaks {culprit.repo}: {culprit.cell} fails with `{culprit.symptom}`."]
    if others:
        names = some([_named(each) for each in culprit.suspects])
        lines.append(f"The first bad one is among {names}; all but the last could not be tested.")
    elif last.commit:
        lines.append(f"The first bad commit is {_named(last)}.")
    if culprit.good:
        lines.append(f"The last good release is {culprit.good}.")
    if culprit.note:
        lines.append(f"Its commits were not searched: {culprit.note}")
    return lines


def commit_url(culprit: Culprit) -> str | None:
    commit, url = culprit.suspects[-1].commit, culprit.url or ""
    if commit and len(culprit.suspects) == 1 and url.startswith(("http://", "https://")):
        return f"{url.removesuffix('.git')}/commit/{commit}"
    return None


def terminal(culprit: Culprit, patches: Mapping[str, str]) -> str:
    cost = f"{count(culprit.jobs, 'job')} for {count(culprit.candidates, 'candidate')}."
    lines = [*sentences(culprit), *filter(None, [commit_url(culprit)]), cost]
    for registry, patch in patches.items():
        lines += ["", patch_advice(registry), patch.rstrip("\n")]
    return "\n".join(lines)


def patch_advice(registry: str) -> str:
    return f"To keep it from released versions, `git apply` this in the registry {registry}:"


def as_json(culprit: Culprit, patches: Mapping[str, str]) -> dict[str, Any]:
    only = culprit.suspects[0].commit if len(culprit.suspects) == 1 else None
    return culprit.model_dump(mode="json") | {"commit": only, "patches": dict(patches)}


def _named(suspect: Suspect) -> str:
    return f"{suspect.commit[:7]} ({suspect.subject})" if suspect.commit else str(suspect)
