"""A plan, for the terminal."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import click

from lockstep.adapt.uses import Use
from lockstep.ecosystem.bump import Bump, released_name
from lockstep.english import count, first_few, listed, some
from lockstep.julia.bounds import is_deliberate_cap
from lockstep.julia.version import Version
from lockstep.plan.installability import Proof
from lockstep.plan.plan import Bound, Plan, RepoPlan
from lockstep.plan.waves import Cycle
from lockstep.render.terminal import bold, dim, table

Uses = Mapping[str, Sequence[Use]]


def terminal(
    plan: Plan, proof: Proof, uses: Uses, specs: Sequence[str], jobs: Sequence[str] = ()
) -> str:
    lines = [f"{bold(str(bump))}: {origin(plan, bump)}" for bump in plan.bumps]
    lines.append(summary(plan))
    for wave, names in waves(plan) if plan.repos else ():
        lines += ["", bold(f"Wave {wave}"), *_wave_lines(plan, names, uses)]
    sections = {
        "Cycles": list(map(cycle_sentence, plan.cycles)),
        **caveats(proof),
        "Could not be read": [f"{each.repo}: {each.error}" for each in plan.problems],
        "Skipped, for want of a project file": plan.skipped,
        "Jobs on each runner, if all pass": jobs,
        "Next, with the same options": _next_lines(plan, specs),
    }
    for title, rows in sections.items():
        lines += ["", bold(title), *(f"  {row}" for row in rows)] if rows else []
    return "\n".join(lines)


def _next_lines(plan: Plan, specs: Sequence[str]) -> list[str]:
    if not any(repo.subjects and not _is_ahead(repo) for repo in plan.repos):
        return []
    missing = [bump for bump in plan.bumps if not bump.release]
    trees = {bump.name.casefold(): f"{bump.name}=PATH" for bump in missing if plan.owner(bump)}
    testable = [trees.get((released_name(spec) or "").casefold(), spec) for spec in specs]
    about = "reverse CI" + (" on a working tree" if trees else "")
    about += ", once those versions are registered" if len(trees) < len(missing) else ""
    rows = [[f"lockstep test {shlex.join(testable)}", dim(f"# {about}")]]
    if any(repo.edits for repo in plan.repos):
        rows.append([f"lockstep start {shlex.join(specs)}", dim("# the pull requests")])
    return table(rows)


def waves(plan: Plan) -> list[tuple[int, list[str]]]:
    names = sorted(plan.waves, key=lambda name: (plan.waves[name], name.casefold()))
    return [(wave, list(group)) for wave, group in groupby(names, key=plan.waves.__getitem__)]


def origin(plan: Plan, bump: Bump) -> str:
    if bump.proposals:
        places = (each.spec.partition("=")[2] or each.spec for each in bump.proposals)
        return f"unreleased, from {listed(places)}"
    if bump.source:
        return f"unreleased, on the default branch of {bump.source.name}"
    if bump.is_external:
        return "not a Julia package"
    if bump.release:
        return "released"
    if owner := plan.owner(bump):
        return f"not registered yet; assumed to need what {owner} needs today"
    return "not registered yet, so what it will need is not known"


def summary(plan: Plan) -> str:
    if not plan.repos:
        return f"Nothing in {plan.ecosystem.manifest.name} depends on it."
    moving = [repo for repo in plan.repos if repo.edits]
    ahead = [repo for repo in plan.repos if not repo.edits and _is_ahead(repo)]
    retests = sum(bool(repo.subjects) for repo in plan.repos if repo not in moving + ahead)
    edits = count(sum(len(repo.edits) for repo in moving), "bound")
    parts = [
        f"{edits} in the way, in {_repos(len(moving))}" if moving else "No bound needs an edit"
    ]
    parts += [f"too old for {_repos(len(ahead))}"] if ahead else []
    if retests:
        parts.append(f"{retests} more to retest" if moving else f"{_repos(retests)} to retest")
    return "; ".join(parts) + "."


def _repos(number: int) -> str:
    return count(number, "repository", "repositories")


def _is_ahead(repo: RepoPlan) -> bool:
    return any(not bound.admits and not bound.new for bound in repo.bounds)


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


def edited(bounds: Sequence[Bound]) -> str:
    """What `edit` did or, if nothing, why."""
    if not bounds:
        return "No project file names it."
    edits = [bound for bound in bounds if bound.new]
    shown = [bound for bound in bounds if not bound.admits] or bounds
    done = f"Edited {count(len(edits), 'bound')}." if edits else "Nothing to edit."
    return "\n".join([*table(bound_rows(shown)), done])


def bound_rows(bounds: Sequence[Bound]) -> list[list[str]]:
    return [[each.path, each.dependency, _bound_text(each), dim(_remark(each))] for each in bounds]


def _remark(bound: Bound) -> str:
    is_cap = bound.compat and is_deliberate_cap(bound.compat, bound.version)
    cap = "a deliberate cap: see why it was set" if is_cap else ""
    return "; ".join(filter(None, [bound.because, cap]))


def _bound_text(bound: Bound) -> str:
    if bound.new:
        return f'"{bound.compat}" -> ' + click.style(f'"{bound.new}"', fg="yellow")
    if bound.admits:
        return dim(f'"{bound.compat}" admits it' if bound.compat else "no bound")
    return f'"{bound.compat}" asks for a later version; a floor is never lowered'


def _wave_lines(plan: Plan, names: Sequence[str], uses: Uses) -> Iterator[str]:
    """Those with nothing to do but run their tests share one line."""
    retests = []
    for name in names:
        moves, details = _moves(plan, name), list(_details(plan, name, uses.get(name, ())))
        if moves == ["retest"] and not details:
            retests.append(name)
        else:
            yield f"  {bold(name)}{_after(plan, name)}: {', '.join(moves) or 'nothing to do'}"
            yield from details
    if retests:
        yield f"  {listed(map(bold, retests))}: retest"


def _details(plan: Plan, name: str, uses: Sequence[Use]) -> Iterator[str]:
    if repo := plan.repo(name):
        shown = [bound for bound in repo.bounds + repo.forced if not bound.admits]
        if repo.releases and not shown:
            yield dim("    Its default branch admits the bump, and its last release does not.")
        yield from table(bound_rows(shown), indent="    ")
        yield from (f"    {pin}" for pin in _pins(plan, name))
    if uses:
        yield "    It uses names that change:"
        yield from (f"      {line}" for line in first_few(list(map(use_line, uses))))


def _pins(plan: Plan, name: str) -> Iterator[str]:
    """They hide the release from the tests, and are easily forgotten."""
    bumped = {bump.uuid for bump in plan.bumps}
    repo = plan.ecosystem.repos.get(name)
    for project in repo.projects if repo else ():
        for dependency, source in project.sources.items():
            if source.url and project.listed.get(dependency) in bumped:
                place = f"{source.url}#{source.rev}" if source.rev else source.url
                yield f"{project.path}  [sources] pins {place}: remove it after the release"


def use_line(use: Use) -> str:
    return f"{use.path}:{use.line}: {use.package}.{use.name}: {use.change}" + (
        f"; {use.new_form}" if use.new_form else ""
    )


def _moves(plan: Plan, name: str) -> list[str]:
    repo = plan.repo(name)
    own = [bump for bump in plan.bumps if plan.owner(bump) == name]
    if repo and _is_ahead(repo) and not repo.edits:
        return ["needs a later version"]
    releases = [(b.name, b.version) for b in own if not (b.release and b.release.tree)]
    releases += [(each.name, each.version) for each in repo.releases] if repo else []
    moves = ["edit"] if repo and repo.edits else []
    moves += ["test" if moves else "retest"] if repo and repo.subjects else []
    moves += ["rebuild"] if name in plan.ecosystem.manifest.external and not own else []
    moves += [f"release {_releases_text(releases)}"] if releases else []
    return moves or (["released"] if own else [])


def _releases_text(releases: Sequence[tuple[str, Version]]) -> str:
    """Siblings mostly share a version. General takes no prerelease, so `-dev` goes."""
    names: dict[Version, list[str]] = {}
    for name, version in releases:
        names.setdefault(version.plain, []).append(name)
    return listed(
        f"{first} {version}" + (f" (with {some(rest, 2)})" if rest else "")
        for version, (first, *rest) in names.items()
    )


def _after(plan: Plan, name: str) -> str:
    """Whose changes it needs, less the bumps and those that the others need in turn."""

    def needed(repo: RepoPlan | None) -> list[RepoPlan]:
        if not repo:
            return []
        others = filter(None, map(plan.repo, repo.after))
        return [each for each in others if each.wave < repo.wave and (each.edits or each.releases)]

    earlier = needed(plan.repo(name))
    implied = {*map(plan.owner, plan.bumps), *(e.name for each in earlier for e in needed(each))}
    nearest = listed(each.name for each in earlier if each.name not in implied)
    return dim(nearest and f" (after {nearest})")


def caveats(proof: Proof) -> dict[str, list[str]]:
    """Lines by heading."""
    return {
        f"Still in the way after these edits, on Julia {proof.julia}": _blocker_lines(proof),
        "No longer installable together": [f"{a} and {b}" for a, b in proof.clashes],
        "Outside the ecosystem": _outside_lines(proof),
        "Not checked (--json has the details)": _unchecked_lines(proof),
    }


def _blocker_lines(proof: Proof) -> list[str]:
    """Each once, with whom it holds up. What a guessed version needs is no fact to report."""
    held: dict[str, list[str]] = {}
    for install in proof.installs:
        for blocker in install.blockers:
            if blocker.package not in {bump.name for bump in install.guessed}:
                held.setdefault(str(blocker), []).append(install.repo)
    by_repos: dict[str, list[str]] = {}
    for why, repos in held.items():
        by_repos.setdefault(some(repos, 5), []).append(why)
    return [
        line
        for repos, reasons in by_repos.items()
        for line in (f"For {repos}:", *(f"  {why}" for why in first_few(reasons, 4)))
    ]


def _outside_lines(proof: Proof) -> list[str]:
    said = {blocker.package for install in proof.installs for blocker in install.blockers}
    outside = [each for each in proof.left_behind if each.name not in said]
    lines = first_few(
        [
            f'{e.name} {e.version} caps {e.dependency} at "{e.compat}", '
            f"and is used by {some(e.used_by, 3)}."
            for e in outside
            if e.used_by
        ]
    )
    if rest := [each.name for each in outside if not each.used_by]:
        lines.append(f"Not installable beside the bump until they move: {some(rest, 4)}.")
    return lines


def _unchecked_lines(proof: Proof) -> list[str]:
    """What is wrong whatever the bump does: mostly, the registry or a repository is old."""
    lines = []
    if broken := some((each.repo for each in proof.installs if each.already_broken), 3):
        lines.append(f"Not installable on Julia {proof.julia} even without the bump: {broken}.")
    said = {(b.package, b.dependency) for install in proof.installs for b in install.blockers}
    unmet = [each for each in proof.unmet if each[:2] not in said]
    if needs := some((f'{each.dependency} "{each.compat}"' for each in unmet), 3):
        lines.append(f"No registered version meets {needs}. Is the registry up to date?")
    if proof.outdated:
        lines.append(f"Older than their last release, so update them: {some(proof.outdated, 3)}.")
    return lines
