"""From what a run left behind to the facts of a Result."""

import re
import signal
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lockstep.job.document import Failure, Loaded, Result, Status
from lockstep.job.events import Events
from lockstep.job.normalize import Normalizer
from lockstep.job.workspace import Run, Workspace

MOST_FAILURES = 1_000

_NO_ROOM = re.compile("no space left on device", re.IGNORECASE)
_OUT_OF_DISK = "A disk filled up during the job."
_TESTS_RAN = re.compile(r"Package \S+ errored during testing")
_UNRESOLVABLE = re.compile(
    r"^ResolverError|Unsatisfiable requirements|to be registered|empty intersection"
    r"|julia version requirement|has no known versions"
)
_PACKAGES_FAULT = re.compile(r"Error building|did not provide a `test/runtests|to precompile")
_LOADING = re.compile(r"during initialization of module (\w+)|in expression starting at (.*):\d+")


class Package(NamedTuple):
    name: str
    version: str
    tree: str
    folder: Path
    is_standard: bool


class Evidence:
    """Reads the runs of one workspace, starting with the one that installed it."""

    def __init__(self, job_id: str, workspace: Workspace) -> None:
        self._job_id = job_id
        self._workspace = workspace
        self._packages: dict[str, Package] = {}
        julia = workspace.julia.executable.parents[1]
        self.normalizer = Normalizer(
            {workspace.scratch: "", workspace.depot: "", julia: "julia"}
            | {source.root: source.package.name for source in workspace.sources.values()}
            | {workspace.subject.root: ""}
        )

    def result(self, status: Status, **facts: object) -> Result:
        versions = {p.name: p.version for p in self._packages.values() if not p.is_standard}
        known = {"julia": str(self._workspace.julia.version), "versions": versions}
        return Result.model_validate({"job": self._job_id, "status": status, **known, **facts})

    def stopped(self, status: Status, why: str, **facts: object) -> Result:
        return self.result(status, itemised=False, error=why, **facts)

    def of_install(self, run: Run) -> Result | None:
        """What kept Pkg from reaching the tests, if anything did."""
        for name, uuid, version, tree, folder, standard in run["package"]:
            self._packages[uuid] = Package(name, version, tree, Path(folder), standard == "true")
        if run.exit_code is None:
            return self.of_suite(run)
        for name, version in run["unregistered"]:
            return self.stopped("infra", f"No registry of this job has {name} {version}.")
        for kind, message in run["stopped"]:
            if not _TESTS_RAN.match(message):
                return self._of_pkg_error(run, kind, message)
        if run.exit_code and not run["stopped"]:
            said = self.normalizer.text(run.output[-1000:])
            return self.stopped("infra", f"Pkg {_ending(run.exit_code)}. {said}".strip())
        for pin in self._workspace.environment.pinned:
            if (tree := self._packages[pin.uuid].tree) != pin.tree:
                problem = f"{pin.name} {pin.version} has tree {tree} here, not {pin.tree}."
                return self.stopped("infra", problem)
        return None

    def _of_pkg_error(self, run: Run, kind: str, message: str) -> Result:
        if _NO_ROOM.search(run.output):
            return self.stopped("infra", _OUT_OF_DISK)
        if kind == "PkgPrecompileError" or _PACKAGES_FAULT.search(message):
            unloadable, error = self._cause(run, kind, message)
            return self.stopped("finished", error, exit_code=1, unloadable=unloadable)
        if _UNRESOLVABLE.search(f"{kind}: {message}"):
            return self.stopped("unresolvable", self.normalizer.text(message, 10_000))
        return self.stopped("infra", f"Pkg failed: {self.normalizer.text(message)}")

    def of_suite(self, run: Run) -> Result:
        suite = next((events for events in run.processes if events.role == "suite"), None)
        late = f"It was stopped at its limit of {self._workspace.task.timeout:g} s."
        if suite is None and run.exit_code is None:
            return self.stopped("timeout", f"{late} The tests had not begun.")
        if suite is None or run["blind"]:
            why = run["blind"][0][0] if run["blind"] else run.output[-1000:]
            problem = f"lockstep cannot observe tests on Julia {self._workspace.julia.version}"
            return self.stopped("infra", f"{problem}: {self.normalizer.text(why)}")

        # Under Pkg.test, the process that the worker waited for is not the suite's own.
        code = run.exit_code
        if code and run["stopped"]:
            code = suite.number("exit") or code
        failures = self._failures(run, suite) + self._broken_extensions(run)
        passes = sum(events.number("passes") for events in run.processes)
        facts = {
            "tests": max(passes, suite.number("passes held")) + len(failures),
            "failures": failures[:MOST_FAILURES],
            "loaded": self._loaded(run),
            "exit_code": code,
        }
        if code is None:
            return self.stopped("timeout", late, **facts)
        if (code or failures) and _NO_ROOM.search(run.output):
            return self.stopped("infra", _OUT_OF_DISK, **facts)
        if code and suite["uncaught"]:
            unloadable, error = self._cause(run, *suite["uncaught"][0])
            return self.stopped("finished", error, unloadable=unloadable, **facts)
        if doubt := _unexplained(run, suite, code, len(failures)):
            return self.stopped("finished", doubt, **facts)
        return self.result("finished", error=failures[0].message if failures else "", **facts)

    def _failures(self, run: Run, suite: Events) -> list[Failure]:
        def listed(processes: Iterable[Events], kind: str) -> list[Failure]:
            return [self.normalizer.failure(*row) for events in processes for row in events[kind]]

        failures = listed([suite], "failure")
        failures += _without(listed([suite], "held"), failures)
        # A suite may start a process in order to see it fail. Those count only as detail.
        roles = ("worker", "child") if failures or run.exit_code else ("worker",)
        others = [events for events in run.processes if events.role in roles]
        return failures + _without(listed(others, "failure"), failures)

    def _broken_extensions(self, run: Run) -> list[Failure]:
        root = self._workspace.subject.root
        own = {uuid for uuid, source in self._workspace.sources.items() if source.root == root}
        broken = {name for parent, name in run["extension"] if parent in own}
        message = "Julia went on without this extension. The log has its error."
        return [
            Failure(testset=("extensions",), expression=f"{name} loads", message=message)
            for name in sorted(broken)
        ]

    def _loaded(self, run: Run) -> list[Loaded]:
        found: dict[tuple[str, str], Loaded] = {}
        pins = {pin.uuid: pin for pin in self._workspace.environment.pinned}
        for name, uuid, version, path, *artifacts in run["loaded"]:
            folder, tree = None, None
            if source := self._workspace.sources.get(uuid):
                folder, tree = source.folder, source.tree
            elif uuid in pins and self._packages[uuid].tree == pins[uuid].tree:
                # Pkg derives the name of this folder from the tree.
                folder, tree = self._packages[uuid].folder, pins[uuid].tree
            expected = bool(folder and path and folder.resolve() == Path(path).resolve())
            earlier = found[uuid, path].artifacts if (uuid, path) in found else ()
            found[uuid, path] = Loaded(
                name=name,
                uuid=uuid,
                version=pins[uuid].version if expected and uuid in pins else version,
                tree=tree if expected else None,
                path=path,
                expected=expected,
                artifacts=tuple(sorted({*earlier, *artifacts})),
            )
        return list(found.values())

    def _cause(self, run: Run, kind: str, message: str) -> tuple[str | None, str]:
        """The package at the root of an exception, if it arose in loading one, and the error."""
        accounts = [message]
        if "to precompile" in message:
            # The process that precompiled said why. The innermost package is the first to speak.
            accounts = [*re.split(r"ERROR: ", f"{message}\nERROR: {run.output}")[1:], message]
        for account in accounts:
            if (place := _LOADING.search(account)) and (name := self._owner(*place.groups())):
                error = self.normalizer.exception("", account[: place.start()])
                return name, f"{name} failed to load: {error}"
        return None, self.normalizer.exception("" if kind == "PkgError" else kind, message)

    def _owner(self, module: str | None, file: str | None) -> str | None:
        for package in self._packages.values():
            code = (package.folder / "src", package.folder / "ext")
            if module == package.name or (file and any(map(Path(file).is_relative_to, code))):
                return package.name
        return None


def _unexplained(run: Run, suite: Events, code: int, failures: int) -> str | None:
    if failures > MOST_FAILURES:
        return f"More than {MOST_FAILURES:,} tests failed; only the first are listed."
    signalled = [
        how for _, message in run["stopped"] for how in re.findall(r"signal: \w+", message)
    ]
    if signalled or code < 0 or not suite["exit"]:
        how = f"was ended by SIG{signalled[0].split()[-1]}" if signalled else _ending(code)
        return f"The test process {how} before it had finished."
    counted = sum(int(number) for (number,) in suite["gave up"])
    if code and not (code == 1 and 0 < counted <= failures):
        return f"The test process {_ending(code)}, which no recorded failure explains."
    return None


def _ending(code: int) -> str:
    names = {-each.value: each.name for each in signal.Signals}
    return f"was ended by {names[code]}" if code in names else f"exited with code {code}"


def _without(found: Sequence[Failure], known: Sequence[Failure]) -> list[Failure]:
    """`found` less one failure for each of `known`, which may have come by another path."""
    keys: list[Callable[[Failure], Hashable]] = [
        lambda failure: (failure.testset, failure.expression, failure.location),
        lambda failure: (failure.expression, failure.location),
    ]
    for key in keys:
        unmatched: dict[Hashable, list[Failure]] = {}
        for failure in known:
            unmatched.setdefault(key(failure), []).append(failure)
        rest = []
        for failure in found:
            if twins := unmatched.get(key(failure)):
                twins.pop()
            else:
                rest.append(failure)
        found, known = rest, [failure for twins in unmatched.values() for failure in twins]
    return list(found)
