"""The `Job` that a runner is given and the `Result` that it returns. Both are versioned JSON."""

import base64
import json
import zlib
from typing import Literal, NamedTuple

from pydantic import Field, JsonValue, ValidationError

from lockstep import __version__, faults, limits
from lockstep.document import Document
from lockstep.errors import BadInput
from lockstep.host import files
from lockstep.job.benchmarks.timing import Timing
from lockstep.job.kernels.document import Capture, Kernel, Launch
from lockstep.julia.release import Release

Vendor = Literal["nvidia", "amd", "intel", "apple"]
_HASH = r"^[0-9a-f]{40}$"
_JOB_VALUES = 2_000_000  # parsed, a value takes many times the room of its text


class Pinned(Document):
    """A registered release that must be used, down to its build number."""

    name: str
    uuid: str
    version: str
    tree: str

    @classmethod
    def of(cls, release: Release) -> "Pinned":
        name, uuid, version = release.name, release.uuid, str(release.version)
        return cls(name=name, uuid=uuid, version=version, tree=str(release.tree))


class Checkout(Document):
    """`commit` of `url` with `patch` applied, which must give `tree`."""

    url: str
    commit: str = Field(pattern=_HASH)
    patch: bytes = b""
    tree: str = Field(pattern=_HASH)
    release: Pinned | None = None  # the patch is to this, where `url` has no such commit


class Developed(Document):
    """A package that is used from a checkout instead of a registry."""

    name: str
    uuid: str
    checkout: str  # a key of Job.checkouts
    subdir: str = ""


class Needed(Document):
    """A direct dependency of the environment in which the suite runs."""

    name: str
    uuid: str
    compat: str | None = None


class Environment(Document):
    julia: str  # "1.12", "1.12.5", a juliaup channel or a path
    oldest_julia: str | None = None  # that its packages allow
    registries: tuple[str, ...]  # "General", URLs or absolute paths
    checkouts: dict[str, Checkout]
    subject: Developed  # the package under test
    developed: tuple[Developed, ...] = ()
    pinned: tuple[Pinned, ...] = ()
    needed: tuple[Needed, ...] = ()
    watched: tuple[str, ...] = ()  # UUIDs, each developed or pinned, that must be loaded
    lifted_weak: tuple[str, ...] = ()  # UUIDs; the extensions that these trigger must be loaded


class Task(Document):
    """What to do in the environment: `Pkg.test`, unless `script` is given."""

    script: str | None = None
    args: tuple[str, ...] = ()
    # Left out when empty, so that a job with none has the key that earlier releases gave it.
    julia_args: tuple[str, ...] = Field((), exclude_if=lambda args: not args)
    setup: str | None = None  # Julia code, run first and in a process of its own
    env: dict[str, str | None] = {}  # None unsets
    preferences: dict[str, dict[str, JsonValue]] = {}
    timeout: float = 3600
    device: Vendor | None = None
    probe: str | None = None  # Julia code that proves the device
    coverage: bool = False
    targets: tuple[str, ...] = ()  # makes `script` a kernel suite, compiled for these
    benchmarks: bool = False  # makes `script` a benchmark suite
    sandbox: bool = False
    kernel_code: tuple[str, ...] = ()  # digests of captured kernels whose code is to be returned


class AdapterCall(Document):
    """One run of the manifest's adapter command, on a tree in this machine's cache."""

    command: str
    tree: str = Field(pattern=_HASH)
    env: dict[str, str] = {}
    files: dict[str, str] = {}  # each text is written to a file, whose path the variable holds


class Job(Document):
    format: Literal[1] = Field(1, alias="schema")
    lockstep: str = __version__
    key: str = Field(pattern=r"^[0-9a-f]{8,64}$")  # a digest of all that decides the outcome
    attempt: int = 0
    label: str  # for people
    task: Task = Task()
    environment: Environment | None = None  # None where the job only launches kernels
    baseline: Environment | None = None  # benchmarks time both sides in one job
    kernels: tuple[Kernel, ...] = ()  # to launch, where there is no environment
    adapter: AdapterCall | None = None  # to run, in place of any suite

    @property
    def id(self) -> str:
        return f"{self.key}-{self.attempt}"

    @classmethod
    def read(cls, data: bytes, origin: str) -> "Job":
        """Refuses a job of another version of lockstep, whose fields may mean something else."""
        text = files.decode(files.within(limits.JOB_BYTES, data, origin), origin)
        if sum(map(text.count, ",[{")) > _JOB_VALUES:
            raise BadInput(f"{origin} holds more than the limit of {_JOB_VALUES:,} values.")
        try:
            fields = json.loads(text)
            if isinstance(fields, dict):
                _check_version(fields, origin)
            return cls.model_validate_json(text)
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"{origin} is not a job: {_first_fault(error)}.",
                "Give a job.json that lockstep wrote.",
            ) from error

    def packed(self) -> str:
        """The job as one short line, for a workflow's input or an environment variable."""
        text = self.model_dump_json()
        return base64.b64encode(zlib.compress(text.encode(), 9)).decode()

    @classmethod
    def unpack(cls, text: str, origin: str = "The packed job") -> "Job":
        remedy = "Pass it whole, as lockstep wrote it."
        inflater = zlib.decompressobj()
        try:
            packed = base64.b64decode("".join(text.split()), validate=True)
            data = inflater.decompress(packed, limits.JOB_BYTES + 1)
        except (ValueError, zlib.error) as error:
            raise BadInput(f"{origin} is damaged: {error}.", remedy) from error
        if not inflater.eof and len(data) <= limits.JOB_BYTES:
            raise BadInput(f"{origin} is cut short.", remedy)
        return cls.read(data, origin)


class ForeignJob(BadInput):
    """A job of another version of lockstep."""

    def __init__(self, problem: str, job_id: str) -> None:
        super().__init__(problem, "Install the same version where jobs are made and run.")
        self.job_id = job_id


def _check_version(fields: dict[str, object], origin: str) -> None:
    version, schema = fields.get("lockstep", __version__), fields.get("schema", 1)
    if (version, schema) != (__version__, 1):
        raise ForeignJob(
            f"{origin} is a job of lockstep {version} (schema {schema}), "
            f"and this is lockstep {__version__} (schema 1).",
            job_id=f"{fields.get('key')}-{fields.get('attempt', 0)}",
        )


def _first_fault(error: Exception) -> str:
    return faults.first_fault(error) if isinstance(error, ValidationError) else str(error)


class Failure(Document):
    testset: tuple[str, ...]
    expression: str
    message: str = ""
    location: str = ""  # file:line, relative to the checkout where it lies inside
    thrown_at: str = ""  # of an exception: the innermost file:line of its stack in the checkout


class Thrown(NamedTuple):
    """What Julia said of a failure, or of the exception that ended a run."""

    message: str
    place: str  # its `thrown_at`
    tree: str = ""  # of the code that ran, where that is known


class Loaded(Document):
    """One of the job's packages, as the test process itself reported it."""

    name: str
    uuid: str
    version: str
    tree: str | None
    path: str
    expected: bool  # it is the very tree that the job named
    artifacts: tuple[str, ...] = ()
    diverted: str = ""  # why a JLL did not use the artifact that it names


class Ran(Document):
    """The tests that ran directly in a testset, or in several that differ only by numbers."""

    testset: tuple[str, ...]
    lines: dict[str, tuple[int, ...]] = {}  # by file; none where another process handed it back
    passed: int = 0
    skipped: int = 0  # or broken


class Extension(Document):
    """One that a lifted weak bound triggers, and that lockstep loaded since the suite did not."""

    name: str
    error: str = ""  # why it could not be loaded
    undefined: tuple[str, ...] = ()  # names in its source, local ones among them


class Device(Document):
    """A GPU on which a kernel of this job ran."""

    vendor: Vendor
    name: str
    driver: str
    launches: int | None = None  # by the suite's own processes; None: the probe does not count
    count_problem: str = ""  # why `launches` may be too low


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
    thrown_at: str = ""  # as a failure's, of an exception that ended the run
    unloadable: str | None = None  # the package that failed to load, if that ended the run
    logged: tuple[Failure, ...] = ()  # trouble in other packages that Julia only logs
    ran: tuple[Ran, ...] = ()
    loaded: tuple[Loaded, ...] = ()  # the watched packages
    also_loaded: tuple[Loaded, ...] = ()  # the job's other packages
    extensions: tuple[Extension, ...] = ()
    notes: tuple[str, ...] = ()  # what the job had to do without
    versions: dict[str, str] = {}  # every package of the environment but standard libraries
    julia: str = ""
    device: Device | None = None
    seconds: float = 0
    log: str = ""  # a path or a URL
    coverage: dict[str, dict[int, int]] = {}  # path in the subject's checkout, line, hits
    kernels: tuple[Kernel, ...] = ()  # compiled and checked, which is not to say run
    launches: tuple[Launch, ...] = ()
    captured: Capture | None = None  # None where the suite never loaded GPUCompiler
    timings: tuple[Timing, ...] = ()
    patch: bytes = b""  # what an adapter command changed

    @property
    def is_clean(self) -> bool:
        """Nothing went wrong. A pass also needs tests, and the right packages loaded."""
        ended_well = self.status == "finished" and self.exit_code == 0
        return ended_well and self.itemised and not self.failures

    @classmethod
    def infra(cls, job_id: str, why: str) -> "Result":
        return cls(job=job_id, status="infra", itemised=False, error=why)

    @classmethod
    def read(cls, data: bytes, job_id: str) -> "Result":
        """What a runner sent back. Anything but a result of that very job is `infra`."""
        try:
            result = cls.model_validate_json(files.within(limits.RESULT_BYTES, data, "The result"))
        except BadInput as error:
            return cls.infra(job_id, error.problem)
        except ValidationError as error:
            return cls.infra(job_id, f"The result is malformed: {_first_fault(error)}.")
        if result.job != job_id:
            return cls.infra(job_id, f"The result is that of job {result.job[:80]}, not {job_id}.")
        return result
