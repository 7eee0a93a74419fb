"""The `Job` that a runner is given and the `Result` that it returns. Both are versioned JSON."""

from typing import Literal

from pydantic import Field, JsonValue

from lockstep import __version__
from lockstep.document import Document

Vendor = Literal["nvidia", "amd", "intel", "apple"]
_HASH = r"^[0-9a-f]{40}$"


class Checkout(Document):
    """`commit` of `url` with `patch` applied, which must give `tree`."""

    url: str
    commit: str = Field(pattern=_HASH)
    patch: bytes = b""
    tree: str = Field(pattern=_HASH)


class Developed(Document):
    """A package that is used from a checkout instead of a registry."""

    name: str
    uuid: str
    checkout: str  # a key of Job.checkouts
    subdir: str = ""


class Pinned(Document):
    """A registered release that must be used, down to its build number."""

    name: str
    uuid: str
    version: str
    tree: str


class Needed(Document):
    """A direct dependency of the environment in which the suite runs."""

    name: str
    uuid: str
    compat: str | None = None


class Environment(Document):
    julia: str  # "1.12", "1.12.5", a juliaup channel or a path
    registries: tuple[str, ...]  # "General", URLs or absolute paths
    checkouts: dict[str, Checkout]
    subject: Developed  # the package under test
    developed: tuple[Developed, ...] = ()
    pinned: tuple[Pinned, ...] = ()
    needed: tuple[Needed, ...] = ()
    watched: tuple[str, ...] = ()  # UUIDs, each developed or pinned, whose loading is recorded


class Task(Document):
    """What to do in the environment: `Pkg.test`, unless `script` is given."""

    script: str | None = None
    args: tuple[str, ...] = ()
    setup: str | None = None  # Julia code, run first and in a process of its own
    env: dict[str, str | None] = {}  # None unsets
    preferences: dict[str, dict[str, JsonValue]] = {}
    timeout: float = 3600
    device: Vendor | None = None
    probe: str | None = None  # Julia code that proves the device
    coverage: bool = False
    targets: tuple[str, ...] = ()  # makes `script` a kernel suite, compiled for these
    benchmarks: bool = False  # makes `script` a benchmark suite


class Job(Document):
    format: Literal[1] = Field(1, alias="schema")
    lockstep: str = __version__
    key: str = Field(pattern=r"^[0-9a-f]{8,64}$")  # a digest of all that decides the outcome
    attempt: int = 0
    label: str  # for people
    task: Task = Task()
    environment: Environment | None = None  # None where the job only launches kernels
    baseline: Environment | None = None  # benchmarks time both sides in one job

    @property
    def id(self) -> str:
        return f"{self.key}-{self.attempt}"


class Failure(Document):
    testset: tuple[str, ...]
    expression: str
    message: str = ""
    location: str = ""  # file:line, relative to the checkout where it lies inside


class Loaded(Document):
    """A watched package, as the test process itself reported it."""

    name: str
    uuid: str
    version: str
    tree: str | None
    path: str
    expected: bool  # it is the very tree that the job named
    artifacts: tuple[str, ...] = ()


class Device(Document):
    """A GPU on which a kernel of this job ran."""

    vendor: Vendor
    name: str
    driver: str


Status = Literal["finished", "unresolvable", "no-device", "timeout", "infra"]


class Result(Document):
    """Facts only. Whether they amount to a pass is for `lockstep.judge` to say."""

    format: Literal[1] = Field(1, alias="schema")
    job: str  # Job.id
    status: Status
    exit_code: int | None = None
    tests: int = 0  # passed, failed or errored; not broken or skipped
    failures: tuple[Failure, ...] = ()
    itemised: bool = True  # `failures` is all that went wrong
    error: str = ""  # the first error, or why the status is not "finished"
    unloadable: str | None = None  # the package that failed to load, if that ended the run
    loaded: tuple[Loaded, ...] = ()
    versions: dict[str, str] = {}  # every package of the environment but standard libraries
    julia: str = ""
    device: Device | None = None
    seconds: float = 0
    log: str = ""  # a path or a URL
