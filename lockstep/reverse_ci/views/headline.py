"""A whole report in one line, for the terminal, a comment, a status and a pipeline's last step."""

from lockstep.english import count
from lockstep.judge.finding import Standing, standing
from lockstep.judge.verdict import Verdict
from lockstep.reverse_ci.outcome import Outcome, Report


def headline(report: Report, noun: str = "dependent") -> str:
    """It says no more and no less than the exit code does."""
    tested = [each for each in report.outcomes.values() if each.findings or each.error]
    counted = [each for each in tested if not _is_optional(each)] or tested
    parts = _of_dependents(counted, noun)
    parts += [f"{len(tested) - len(counted)} more optional"] * (len(counted) < len(tested))
    counted_errors = [each.error for each in tested]  # their repositories are unproven
    if any(error not in counted_errors for _, error in report.errors):
        parts.append("some could not be checked")
    return "; ".join(parts)


def _is_optional(outcome: Outcome) -> bool:
    return outcome.done and not outcome.error and all(each.optional for each in outcome.findings)


def _of_dependents(tested: list[Outcome], noun: str) -> list[str]:
    total = count(len(tested), noun)
    broken = sum(each.breaks for each in tested)
    repaired = sum(not each.breaks and each.has(Verdict.ADAPTED) for each in tested)
    waiting = sum(not each.done for each in tested)
    doubtful = [each for each in tested if each.done and not (each.breaks or each.passes)]
    accepted = sum(
        not each.error and standing(each.findings, accepting=True) is Standing.PASSED
        for each in doubtful
    )
    unsure = len(doubtful) - accepted
    if not tested:
        return [f"No {noun} to test"]
    if waiting and not broken:
        failing = sum(
            any(f.unconfirmed and not f.optional for f in each.findings) for each in tested
        )
        doubts = [f"{failing} failing, unconfirmed"] if failing else []
        return [f"Testing {total}", f"{len(tested) - waiting} done", *doubts]
    if broken or repaired:
        parts = [f"Breaks {broken + repaired} of {total}"]
        which = "it" if repaired == 1 else "both" if repaired == 2 else "all of them"
        parts += [f"adapted code repairs {repaired if broken else which}"] if repaired else []
    elif unsure:
        return [f"No break found, but {unsure} of {total} unproven"]
    else:
        lifted = sum(each.has(Verdict.NEEDS_BUMP) for each in tested)
        parts = [f"Passes with {len(tested) - accepted} of {total}"]
        parts += [f"{lifted} only once bounds are lifted"] if lifted else []
        spared = sum(any(f.uncompared for f in each.findings) for each in tested)
        parts += [f"{spared} with no baseline"] if spared else []
    parts += [f"{accepted} accepted without a pass"] if accepted else []
    parts += [f"{unsure} unproven"] if unsure else []
    parts += [f"{waiting} still being tested"] if waiting else []
    return parts
