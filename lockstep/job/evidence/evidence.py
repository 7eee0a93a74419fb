"""From what a run left behind to the facts of a Result."""

import re
import signal
from pathlib import Path
from typing import NamedTuple

from lockstep.job.document import Failure, Loaded, Result, Status
from lockstep.job.events import Events
from lockstep.job.evidence.failures import failures_of
from lockstep.job.evidence.normalize import Normalizer
from lockstep.job.evidence.testsets import what_ran
from lockstep.job.workspace import Run, Workspace
from lockstep.julia.registry.registries import Registries

MOST_FAILURES = 1_000

_NO_ROOM = re.compile("no space left on device", re.IGNORECASE)
_OUT_OF_DISK = "A disk filled up during the job."
_NO_NETWORK = re.compile(r"Could(n't| not) resolve|Network is unreachable|EAI_AGAIN|ENETUNREACH")
_TESTS_RAN = re.compile(r"Package \S+ errored during testing")
_UNRESOLVABLE = re.compile(
    r"^ResolverError|Unsatisfiable requirements|to be registered|empty intersection"
    r"|julia version requirement|has no known versions"
)
_PACKAGES_FAULT = re.compile(r"Error building|did not provide a `test/runtests|to precompile")
_LOADING = re.compile(r"during initialization of module (\w+)|in expression starting at (.*):\d+")


class InstalledPackage(NamedTuple):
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
        self._packages: dict[str, InstalledPackage] = {}
        self._unwatched: set[str] = set()
        self._wanted_network = False
        self.modules: set[str] = set()  # the packages and extensions that any run has loaded
        root, sources = workspace.subject.root, workspace.sources.values()
        self.normalizer = Normalizer(
            {workspace.scratch: "", workspace.julia.executable.parents[1]: "julia"}
            | dict.fromkeys(workspace.depots.search_path, "")
            | {source.root: source.package.name for source in sources}
            | {source.folder: source.package.name for source in sources if source.root != root}
            | {root: ""},
            root,
        )

    def result(self, status: Status, **facts: object) -> Result:
        julia, sources = self._workspace.julia.version, self._workspace.sources.values()
        versions = {p.name: p.version for p in self._packages.values() if not p.is_standard}
        notes = [*dict.fromkeys(note for source in sources for note in source.notes)]
        if self._unwatched:
            notes.append(f"lockstep does not know Julia {julia} in full, so details are missing.")
        if self._wanted_network:
            notes.append("It tried to use the network, which the sandbox does not have.")
        known = {"julia": str(julia), "versions": versions, "notes": notes}
        return Result.model_validate({"job": self._job_id, "status": status, **known, **facts})

    def stopped(self, status: Status, why: str, **facts: object) -> Result:
        return self.result(status, itemised=False, error=why, **facts)

    def of_install(self, run: Run) -> Result | None:
        """What kept Pkg from reaching the tests, if anything did."""
        self._note_network(run)
        for name, uuid, version, tree, folder, standard in run["package"]:
            self._packages[uuid] = InstalledPackage(
                name, version, tree, Path(folder), standard == "true"
            )
        if run.exit_code is None:
            return self.of_suite(run)
        for kind, message in run["stopped"]:
            if not _TESTS_RAN.match(message):
                return self._of_pkg_error(run, kind, message)
        if run.exit_code and not run["stopped"]:
            said = self._last_words(run)
            return self.stopped("infra", f"Pkg {_ending(run.exit_code)}. {said}".strip())
        for pin in self._workspace.environment.pinned:
            if (tree := self._packages[pin.uuid].tree) != pin.tree:
                problem = f"{pin.name} {pin.version} has tree {tree} here, not {pin.tree}."
                return self.stopped("infra", problem)
        return None

    def _of_pkg_error(self, run: Run, kind: str, message: str) -> Result:
        if _NO_ROOM.search(run.output):
            return self.stopped("infra", _OUT_OF_DISK)
        registries = Registries.open(self._workspace.environment.registries)
        for pin in self._workspace.environment.pinned:
            package = registries.package(pin.uuid)
            if not (package and pin.version in {str(each.version) for each in package.releases}):
                why = f"No registry of this job has {pin.name} {pin.version}."
                return self.stopped("infra", why)
        if kind == "PkgPrecompileError" or _PACKAGES_FAULT.search(message):
            return self._ended_by(run, kind, message, exit_code=1)
        if _UNRESOLVABLE.search(f"{kind}: {message}"):
            return self.stopped("unresolvable", self.normalizer.text(message, 10_000))
        return self.stopped("infra", f"Pkg failed: {self.normalizer.text(message)}")

    def of_suite(self, run: Run) -> Result:
        self._note_network(run)
        suite = next((events for events in run.processes if events.role == "suite"), None)
        late = f"It was stopped at its limit of {self._workspace.task.timeout:g} s."
        if suite is None and run.exit_code is None:
            return self.stopped("timeout", f"{late} The tests had not begun.")
        if suite is None:
            problem = f"lockstep cannot observe tests on Julia {self._workspace.julia.version}"
            return self.stopped("infra", f"{problem}: {self._last_words(run)}")

        # Under Pkg.test, the process that the worker waited for is not the suite's own.
        code = run.exit_code
        if code and run["stopped"]:
            code = suite.number("exit") or code
        own_trouble, logged = self._logged(run)
        failures = failures_of(run, suite, self.normalizer) + own_trouble
        passes = sum(events.number("passes") for events in run.processes)
        held = suite.number("passes held")
        loaded, watched = self._loaded(run), self._workspace.environment.watched
        self.modules |= {name for (name,) in run["module"]}
        self._unwatched |= {what for what, _ in run["unwatched"]}
        facts = {
            "tests": max(passes, held) + len(failures),
            "failures": failures[:MOST_FAILURES],
            "logged": logged,
            "ran": what_ran(run.processes, self.normalizer, with_handed_back=held > passes),
            "loaded": [each for each in loaded if each.uuid in watched],
            "also_loaded": [each for each in loaded if each.uuid not in watched],
            "exit_code": code,
        }
        if code is None:
            return self.stopped("timeout", late, **facts)
        if (code or failures) and _NO_ROOM.search(run.output):
            return self.stopped("infra", _OUT_OF_DISK, **facts)
        if code and suite["uncaught"]:
            kind, message = suite["uncaught"][0]
            return self._ended_by(run, kind, message, **facts)
        if doubt := _unexplained(run, suite, code, len(failures)):
            return self.stopped("finished", doubt, **facts)
        return self.result("finished", error=failures[0].message if failures else "", **facts)

    def _last_words(self, run: Run) -> str:
        """Its last error without the stack, which would crowd it out; or else how it ends."""
        said = run.output.rpartition("ERROR: ")[2].partition("\nStacktrace:")[0]
        return self.normalizer.text(said[-1000:])

    def _note_network(self, run: Run) -> None:
        if self._workspace.task.sandbox and run.exit_code and _NO_NETWORK.search(run.output):
            self._wanted_network = True

    def _logged(self, run: Run) -> tuple[list[Failure], list[Failure]]:
        """What Julia only logs: the failures of the checkout under test, and the rest."""
        root = self._workspace.subject.root
        own = {uuid for uuid, source in self._workspace.sources.items() if source.root == root}
        broken = sorted({(parent, name) for parent, name in run["extension"]})
        others = [
            broken_extension(name, self._packages[parent].name)
            for parent, name in broken
            if parent in self._packages.keys() - own
        ]
        message = "Julia loaded it without precompiling. The log says why."
        others += [
            Failure(testset=("precompilation",), expression=f"{name} precompiles", message=message)
            for name in sorted({name for (name,) in run["uncompiled"]})
        ]
        return [broken_extension(name) for parent, name in broken if parent in own], others

    def _loaded(self, run: Run) -> list[Loaded]:
        found: dict[tuple[str, str], Loaded] = {}
        pins = {pin.uuid: pin for pin in self._workspace.environment.pinned}
        for name, uuid, version, path, *artifacts in [*run["loaded"], *self._included(run)]:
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

    def _included(self, run: Run) -> list[list[str]]:
        """The package under test, as if it had been loaded, where the suite includes its source."""
        subject = self._workspace.subject
        if not any(
            Path(path).is_relative_to(subject.folder / "src") for (path,) in run["included"]
        ):
            return []
        name, uuid, version = subject.package.name, subject.package.uuid, subject.project.version
        return [[name, uuid, str(version), str(subject.folder)]]

    def _ended_by(self, run: Run, kind: str, message: str, **facts: object) -> Result:
        """By an exception. If that arose in loading a package, the result names the package."""
        unloadable, said = self._cause(run, message)
        if unloadable:
            error = f"{unloadable} failed to load: {self.normalizer.exception('', said)}"
        else:
            error = self.normalizer.exception("" if kind == "PkgError" else kind, said)
        # Only what Julia printed is sure to have the stack.
        printed = run.output.split("ERROR: ")[1:]
        same = (each for each in printed if each.startswith(said.partition("\n")[0]))
        thrown_at = self.normalizer.thrown_at(said + next(same, ""))
        return self.stopped("finished", error, unloadable=unloadable, thrown_at=thrown_at, **facts)

    def _cause(self, run: Run, message: str) -> tuple[str | None, str]:
        """The package at the root of an exception, if it arose in loading one, and its words."""
        accounts = [message]
        if "to precompile" in message:
            # The process that precompiled said why. The innermost package is the first to speak.
            accounts = [*f"{message}\nERROR: {run.output}".split("ERROR: ")[1:], message]
        for account in accounts:
            if (place := _LOADING.search(account)) and (name := self._owner(*place.groups())):
                return name, account[: place.start()]
        return None, message

    def _owner(self, module: str | None, file: str | None) -> str | None:
        for package in self._packages.values():
            code = (package.folder / "src", package.folder / "ext")
            if module == package.name or (file and any(map(Path(file).is_relative_to, code))):
                return package.name
        return None


def broken_extension(name: str, *parent: str) -> Failure:
    message = "Julia went on without this extension. The log has its error."
    return Failure(testset=("extensions", *parent), expression=f"{name} loads", message=message)


def _unexplained(run: Run, suite: Events, code: int, failures: int) -> str | None:
    if failures > MOST_FAILURES:
        return f"At least {failures:,} tests failed; only the first {MOST_FAILURES:,} are listed."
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
