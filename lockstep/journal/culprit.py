"""What a bisection found."""

from lockstep.document import Document
from lockstep.julia.version import Version


class Suspect(Document):
    """A release, a commit, or a commit that was released."""

    version: str | None = None
    commit: str | None = None
    subject: str = ""

    def __str__(self) -> str:
        return self.version or str(self.commit)[:7]


class Culprit(Document):
    repo: str  # the one that broke
    cell: str
    symptom: str
    package: str
    uuid: str
    url: str | None  # of the package's repository
    good: str | None  # the last good release, if the search held one
    bad: str | None  # the first bad one
    worst: str  # the end at which the search began
    # One, unless those before the last could not be tested. Any of them may be the first bad one.
    suspects: tuple[Suspect, ...]
    candidates: int  # that could be installed
    jobs: int
    note: str = ""  # why the commits were not searched

    @property
    def key(self) -> tuple[str, ...]:
        return self.repo, self.uuid, str(self.bad)

    @property
    def cap_below(self) -> Version | None:
        """The first release that is not known to be good. No bound tells two builds apart."""
        first = next((each.version for each in self.suspects if each.version), self.bad)
        if (
            not (first and self.good)
            or Version.parse(first).plain == Version.parse(self.good).plain
        ):
            return None
        return Version.parse(first).plain
