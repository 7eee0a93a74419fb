"""A plan as JSON, and the parts of it that other commands print too."""

from collections.abc import Iterable
from typing import Any

from lockstep.adapt.uses import Use
from lockstep.errors import LockstepError
from lockstep.plan.installability import Proof
from lockstep.plan.plan import Bound, Plan
from lockstep.plan.views.terminal import Uses, origin, waves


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
        "skipped": plan.skipped,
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
        "outdated": proof.outdated,
        "errors": errors_json((each.repo, each.error) for each in plan.problems),
    }


def bumps_json(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "name": bump.name,
            "uuid": bump.uuid,
            "version": str(bump.version),
            "origin": origin(plan, bump),
        }
        for bump in plan.bumps
    ]


def bound_json(bound: Bound) -> dict[str, Any]:
    return {key: getattr(bound, key) for key in ("path", "dependency", "compat", "admits", "new")}


def use_json(use: Use) -> dict[str, Any]:
    return use._asdict()


def errors_json(errors: Iterable[tuple[str, LockstepError]]) -> list[dict[str, str]]:
    return [{"repo": name, "message": str(error)} for name, error in errors]
