"""A plan, for the terminal and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import click

from lockstep.adapt.uses import Use
from lockstep.errors import LockstepError
from lockstep.julia.bounds import is_deliberate_cap
from lockstep.plan.bump import Bump
from lockstep.plan.order import Cycle
from lockstep.plan.plan import Bound, Plan, RepoPlan
from lockstep.plan.proof import Proof
from lockstep.report.text import bold, count, dim, first_few, listed, table

Uses = Mapping[str, Sequence[Use]]


def terminal(plan: Plan, proof: Proof, uses: Uses) -> str:
    lines = [f"{bold(str(bump))}: {origin(bump)}" for bump in plan.bumps]
    lines += ["", summary(plan)]
    for wave, names in waves(plan):
        lines += ["", bold(f"Wave {wave}")]
        for name in names:
            lines += _repo_lines(plan, name, proof, uses.get(name, ()))
    sections = {
        "Cycles": list(map(cycle_sentence, plan.cycles)),
        "Bounds that no registered version meets yet": _unmet_lines(proof),
        "No longer installable together": [f"{a} and {b}" for a, b in proof.clashes],
        "Outside the ecosystem, and not installable beside the bump until they move": first_few(
            [f"{e.name} {e.version} allows {e.dependency} {e.compat}" for e in proof.left_behind]
        ),
        "Could not be read": [f"{each.repo}: {each.error}" for each in plan.problems],
    }
    for title, rows in sections.items():
        lines += ["", bold(title), *(f"  {row}" for row in rows)] if rows else []
    return "\n".join(lines)


def _unmet_lines(proof: Proof) -> list[str]:
    askers: dict[str, list[str]] = {}
    for each in proof.unmet:
        askers.setdefault(f'{each.dependency} "{each.compat}"', []).append(each.package)
    lines = first_few([f"{need}, in {listed(first_few(by, 3))}" for need, by in askers.items()], 5)
    stale = ["So many suggest that the registry is out of date. --json lists them all."]
    return lines + stale * (len(lines) < len(askers))


def waves(plan: Plan) -> list[tuple[int, list[str]]]:
    names = sorted(plan.waves, key=lambda name: (plan.waves[name], name.casefold()))
    return [(wave, list(group)) for wave, group in groupby(names, key=plan.waves.__getitem__)]


def origin(bump: Bump) -> str:
    if bump.proposals:
        places = (each.spec.partition("=")[2] or each.spec for each in bump.proposals)
        return f"unreleased, from {listed(places)}"
    if bump.source:
        return f"unreleased, on the default branch of {bump.source.name}"
    if bump.is_external:
        return "not a Julia package"
    return "released" if bump.release else "in no registry yet, so what it will need is not known"


def summary(plan: Plan) -> str:
    moving = [repo for repo in plan.repos if repo.edits]
    if not plan.repos:
        return f"Nothing in {plan.ecosystem.manifest.name} depends on it."
    repos = count(len(moving or plan.repos), "repository", "repositories")
    if not moving:
        return f"No bound needs an edit; {repos} to retest."
    edits, others = sum(len(repo.edits) for repo in moving), len(plan.repos) - len(moving)
    retest = f"; {others} more to retest" if others else ""
    return f"{count(edits, 'bound')} in the way, in {repos}{retest}."


def cycle_sentence(cycle: Cycle) -> str:
    if not cycle.to_break:
        return (
            f"{listed(cycle.members)} need each other: test, merge and release them as one group."
        )
    edges = listed(
        f"{link.source} -> {link.target}{' (optional)' if link.optional else ''}"
        for link in cycle.to_break
    )
    stages = ", then ".join(map(listed, cycle.stages))
    return (
        f"Deadlock: {listed(cycle.members)} cannot be built without each other. "
        f"Drop {edges} at build time, or make it a run-time need. Then build {stages}."
    )


def bound_rows(bounds: Sequence[Bound]) -> list[list[str]]:
    return [[each.path, each.dependency, _bound_text(each), dim(_remark(each))] for each in bounds]


def _remark(bound: Bound) -> str:
    is_cap = bound.compat and is_deliberate_cap(bound.compat, bound.version)
    return bound.because or ("a deliberate cap: see why it was set" if is_cap else "")


def _bound_text(bound: Bound) -> str:
    if bound.new:
        return f'"{bound.compat}" -> ' + click.style(f'"{bound.new}"', fg="yellow")
    if bound.admits:
        return dim(f'"{bound.compat}" admits it' if bound.compat else "no bound")
    return f'"{bound.compat}" asks for a later version; a floor is never lowered'


def _repo_lines(plan: Plan, name: str, proof: Proof, uses: Sequence[Use]) -> Iterator[str]:
    repo = plan.repo(name)
    yield f"  {bold(name)}: {_next_move(plan, name, repo)}"
    if not repo:
        return
    shown = [bound for bound in repo.bounds + repo.forced if bound.compat]
    yield from table(bound_rows(shown), indent="    ")
    reasons = [
        reason
        for install in proof.installs
        if install.repo == name and install.answer == "no"
        for reason in install.reasons
    ]
    if reasons:
        yield click.style(f"    Even so it does not install on Julia {proof.julia}:", fg="red")
        yield from (f"      {reason}" for reason in first_few(list(dict.fromkeys(reasons)), 5))
    if uses:
        yield "    It uses names that change:"
        yield from (f"      {line}" for line in first_few(list(map(use_line, uses))))


def use_line(use: Use) -> str:
    return f"{use.path}:{use.line}: {use.package}.{use.name}: {use.change}"


def _next_move(plan: Plan, name: str, repo: RepoPlan | None) -> str:
    own = [bump for bump in plan.bumps if plan.owner(bump) == name]
    releases = [f"{each.name} {each.version}" for each in repo.releases] if repo else []
    releases += [str(bump) for bump in own if not (bump.release and bump.release.tree)]
    moves = ["edit"] if repo and repo.edits else []
    moves += ["test" if moves else "retest"] if repo and repo.subjects else []
    moves += ["rebuild"] if name in plan.ecosystem.manifest.external and not own else []
    moves += [f"release {listed(releases)}"] if releases else []
    after = f" (after {listed(repo.after)})" if repo and repo.after and moves else ""
    return (", ".join(moves) or ("released" if own else "nothing to do")) + dim(after)


def as_json(plan: Plan, proof: Proof, uses: Uses) -> dict[str, Any]:
    return {
        "bumps": bumps_json(plan),
        "waves": [names for _, names in waves(plan)],
        "repos": [
            {
                "repo": repo.name,
                "wave": repo.wave,
                "after": repo.after,
                "bounds": list(map(bound_json, repo.bounds)),
                "forced": [bound_json(each) | {"because": each.because} for each in repo.forced],
                "releases": [{"name": r.name, "version": str(r.version)} for r in repo.releases],
                "installs": [
                    {"package": each.package, "answer": each.answer, "reasons": each.reasons}
                    for each in proof.installs
                    if each.repo == repo.name
                ],
                "uses": list(map(use_json, uses.get(repo.name, ()))),
            }
            for repo in plan.repos
        ],
        "cycles": [
            {
                "members": cycle.members,
                "break": [
                    {"from": e.source, "to": e.target, "optional": e.optional}
                    for e in cycle.to_break
                ],
                "stages": cycle.stages,
            }
            for cycle in plan.cycles
        ],
        "unmet": [each._asdict() | {"compat": str(each.compat)} for each in proof.unmet],
        "clashes": proof.clashes,
        "left_behind": [
            each._asdict() | {"version": str(each.version), "compat": str(each.compat)}
            for each in proof.left_behind
        ],
        "errors": errors_json((each.repo, each.error) for each in plan.problems),
    }


def bumps_json(plan: Plan) -> list[dict[str, Any]]:
    return [
        {"name": bump.name, "uuid": bump.uuid, "version": str(bump.version), "origin": origin(bump)}
        for bump in plan.bumps
    ]


def bound_json(bound: Bound) -> dict[str, Any]:
    return {key: getattr(bound, key) for key in ("path", "dependency", "compat", "admits", "new")}


def use_json(use: Use) -> dict[str, Any]:
    return {key: getattr(use, key) for key in ("path", "line", "package", "name", "change")}


def errors_json(errors: Iterable[tuple[str, LockstepError]]) -> list[dict[str, str]]:
    return [{"repo": name, "message": str(error)} for name, error in errors]
