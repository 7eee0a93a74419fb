"""What the resolver says of a plan, for the terminal."""

from collections.abc import Iterable

from lockstep.plan.proof import Proof
from lockstep.wording import first_few, listed


def caveats(proof: Proof) -> dict[str, list[str]]:
    """Lines by heading."""
    return {
        f"Still in the way after these edits, on Julia {proof.julia}": _blocker_lines(proof),
        "No longer installable together": [f"{a} and {b}" for a, b in proof.clashes],
        "Outside the ecosystem": _outside_lines(proof),
        "Not checked (--json has the details)": _unchecked_lines(proof),
    }


def _some(names: Iterable[str], most: int = 3) -> str:
    return listed(first_few(list(dict.fromkeys(names)), most))


def _blocker_lines(proof: Proof) -> list[str]:
    """Each once, with whom it holds up. What a guessed version needs is no fact to report."""
    held: dict[str, list[str]] = {}
    for install in proof.installs:
        for blocker in install.blockers:
            if blocker.package not in {bump.name for bump in install.guessed}:
                held.setdefault(str(blocker), []).append(install.repo)
    by_repos: dict[str, list[str]] = {}
    for why, repos in held.items():
        by_repos.setdefault(_some(repos, 5), []).append(why)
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
            f"and is used by {_some(e.used_by)}."
            for e in outside
            if e.used_by
        ]
    )
    if rest := [each.name for each in outside if not each.used_by]:
        lines.append(f"Not installable beside the bump until they move: {_some(rest, 4)}.")
    return lines


def _unchecked_lines(proof: Proof) -> list[str]:
    """What is wrong whatever the bump does: mostly, the registry or a repository is old."""
    lines = []
    if broken := _some(each.repo for each in proof.installs if each.already_broken):
        lines.append(f"Not installable on Julia {proof.julia} even without the bump: {broken}.")
    said = {(b.package, b.dependency) for install in proof.installs for b in install.blockers}
    unmet = [each for each in proof.unmet if each[:2] not in said]
    if needs := _some(f'{each.dependency} "{each.compat}"' for each in unmet):
        lines.append(f"No registered version meets {needs}. Is the registry up to date?")
    if proof.outdated:
        lines.append(f"Older than their last release, so update them: {_some(proof.outdated)}.")
    return lines
