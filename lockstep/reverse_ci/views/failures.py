"""Why a finding is no pass, in the words that the terminal and Markdown share."""

from collections import Counter
from collections.abc import Sequence

from lockstep.job.document import Failure
from lockstep.judge.finding import Finding


def test_name(failure: Failure) -> str:
    return ": ".join(filter(None, [" > ".join(failure.testset), failure.expression]))


def counted(failures: Sequence[Failure]) -> list[tuple[str, str, str]]:
    """The name and location of each failure once, with how often where that is more."""
    times = Counter((test_name(each), each.location) for each in failures)
    return [(*key, f"({number:,} times)" * (number > 1)) for key, number in times.items()]


def first_error(finding: Finding) -> str:
    messages = [each.message for each in finding.failures[:1]]
    error = next(filter(None, messages), finding.candidate.error if finding.candidate else "")
    return "" if error in finding.reason else error.strip()


def notes(finding: Finding) -> tuple[str, ...]:
    return finding.candidate.notes if finding.candidate else ()
