"""A job's Julia environment, and the processes that run in it.

The active project is an outer one that holds the subject, its test dependencies and the job's
packages. `Pkg.test`, called from there, keeps those versions in its sandbox.
"""

import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from lockstep.host import files, process, sandbox
from lockstep.host.sandbox import Sandbox
from lockstep.job import artifacts
from lockstep.job.document import Environment, Task
from lockstep.job.events import SCRIPTS, Events, plain, read_events, write_hooks
from lockstep.job.install.depot import Depots
from lockstep.job.install.pkg_image import PkgImage
from lockstep.job.install.sources import PackageOnDisk, checked_out
from lockstep.julia.toolchain import Julia, find_julia
from lockstep.julia.version import Version

_CHILD_HOOK = '${LOCKSTEP_CHILD_HOOK:+"--load=$LOCKSTEP_CHILD_HOOK"}'
_NOT_INHERITED = (
    *("JULIA_PROJECT", "JULIA_BINDIR", "JULIA_PKG_OFFLINE", "JULIA_TEST_FAILFAST"),
    # Unset, these lie in the job's own home folder or depot.
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "JULIA_PKG_DEVDIR"),
)


@dataclass(frozen=True)
class Run:
    """What one Julia process, and those that it started, left behind."""

    exit_code: int | None  # None: out of time
    folder: Path
    processes: Sequence[Events]

    def __getitem__(self, kind: str) -> list[list[str]]:
        return [fields for events in self.processes for fields in events[kind]]

    @property
    def output(self) -> str:
        path = self.folder / "output.txt"
        return plain(path.read_text("utf-8", "replace")) if path.is_file() else ""


@dataclass(frozen=True)
class Workspace:
    environment: Environment
    task: Task
    julia: Julia
    sources: Mapping[str, PackageOnDisk]
    scratch: Path
    depots: Depots
    log: process.Log
    deadline: float  # by time.monotonic

    @property
    def subject(self) -> PackageOnDisk:
        return self.sources[self.environment.subject.uuid]

    @property
    def packages(self) -> dict[str, str]:
        """The names, by UUID, of all that must come from where the job says."""
        chosen = self.environment.subject, *self.environment.developed
        names = {each.uuid: each.name for each in chosen}
        return names | {each.uuid: each.name for each in self.environment.pinned}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="run-", dir=self.scratch))

    def pkg(self, *steps: str) -> Run:
        """Takes the steps of scripts/pkg.jl in one process, or two where there is a sandbox."""
        if self.task.sandbox and "download" in steps[:-1]:
            downloaded = self.pkg("download")
            return self.pkg(*steps[1:]) if downloaded.exit_code == 0 else downloaded
        folder = self.new_folder()
        write_hooks(folder, list(self.packages), under_pkg=True)
        image = PkgImage.of(self.julia, self.depots)
        # The task's own options may tell Julia to compile nothing, or to compile it differently.
        mode = "existing" if self.task.julia_args else "compile"
        loaded = image.folder if image.is_recorded else ""
        args: list[str | Path] = [SCRIPTS / "pkg.jl", mode, loaded, self.scratch / "plan.toml"]
        args += [folder, *steps]
        if self.task.sandbox:
            # To download is Pkg's work alone, before anybody's code has run. It needs the network.
            return self._start(folder, args, {}, is_confined=steps[0] != "download")
        if loaded or self.task.julia_args or "test" not in steps:
            return self.run(folder, args)
        run = self.run(folder, [f"--trace-compile={folder / 'traced.jl'}", *args])
        if run.exit_code == 0:
            image.record(folder / "traced.jl")
        return run

    def script(
        self, code: str, args: Sequence[str] = (), *, covered: bool = False, **env: str
    ) -> Run:
        folder = self.new_folder()
        # As under `julia -e`, `include` then starts from the package's folder, not from this one.
        unplaced = "delete!(task_local_storage(), :SOURCE_PATH); "
        (folder / "script.jl").write_text(unplaced + code, "utf-8")
        flags = [f"--code-coverage=@{self.subject.root}"] if covered else []
        return self.observe(folder, [*flags, "--", folder / "script.jl", *args], **env)

    def observe(self, folder: Path, args: Sequence[str | Path], **env: str) -> Run:
        write_hooks(folder, list(self.packages), under_pkg=False)
        flags = _test_flags(self.task) if self.task.script is None else []
        return self.run(folder, [f"--load={folder / 'suite.jl'}", *flags, *args], **env)

    def run(self, folder: Path, args: Sequence[str | Path], **env: str) -> Run:
        return self._start(folder, args, env, is_confined=self.task.sandbox)

    @property
    def sandbox(self) -> Sandbox:
        prefix = self.julia.executable.parents[1]  # which may be ~/.local
        julia = [prefix / name for name in ("bin", "etc/julia", "lib", "libexec", "ssl")]
        readable = [*julia, *self.julia.bundled_depots, SCRIPTS.parent, *self.depots.read_only]
        checkouts = {source.root for source in self.sources.values()}
        return Sandbox(readable, [self.scratch, *checkouts], has_gpu=bool(self.task.device))

    def _start(
        self, folder: Path, args: Sequence[str | Path], env: Mapping[str, str], *, is_confined: bool
    ) -> Run:
        flags = ["--startup-file=no", "--color=no", *_options(self.task)]
        with process.Log(folder / "output.txt", echo=self.log.write) as log:
            code = (self.sandbox.run if is_confined else process.run)(
                [self.julia.executable, *flags, f"--project={self.scratch / 'project'}", *args],
                cwd=self.subject.folder,
                env={**self._variables(is_confined), **env},
                timeout=self.deadline - time.monotonic(),
                log=log,
            )
        return Run(code, folder, read_events(folder))

    def _variables(self, is_confined: bool) -> dict[str, str]:
        inherited = sandbox.environment() if is_confined else process.tokenless_environment()
        own = {"TMPDIR": str(self.scratch / "tmp"), "HOME": str(self.scratch / "home")}
        asked = inherited | dict.fromkeys(_NOT_INHERITED) | own
        asked |= self.task.env
        depots = [*self.depots.search_path, *self.julia.bundled_depots]
        return {name: value for name, value in asked.items() if value is not None} | {
            "JULIA_DEPOT_PATH": ":".join(map(str, depots)),
            "JULIA_LOAD_PATH": "@:@stdlib",
            "JULIA_PKG_GC_AUTO": "false",  # it would delete what other jobs are using
            "LOCKSTEP_BUMPED": " ".join(self.packages[each] for each in self.environment.watched),
            "PATH": f"{self.scratch / 'bin'}:{asked.get('PATH') or ''}".rstrip(":"),
        }


@contextmanager
def prepared(environment: Environment, task: Task, log: process.Log) -> Iterator[Workspace]:
    """The workspace with nothing installed yet. The task's time starts when it is ready."""
    if task.sandbox:
        sandbox.require()
    julia = find_julia(environment.julia, Version.parse(environment.oldest_julia or "0"))
    with tempfile.TemporaryDirectory(prefix="lockstep-job-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        for folder in ("bin", "home", "project", "tmp"):
            (scratch / folder).mkdir()
        # What a suite gets as `julia`: the job's own, and observed like the suite.
        _write_launcher(scratch / "bin/julia", [julia.executable], _CHILD_HOOK)
        depots = Depots.make(scratch, environment.registries, task.env, task.julia_args)
        with depots.in_use(), checked_out(environment, task) as sources:
            bumped = [sources[uuid] for uuid in environment.watched if uuid in sources]
            artifacts.supply({each.package.name: each.folder for each in bumped}, depots.shared)
            deadline = time.monotonic() + task.timeout
            workspace = Workspace(environment, task, julia, sources, scratch, depots, log, deadline)
            _write_project(workspace)
            yield workspace
            if not task.sandbox:  # a stranger's tests could have put anything into those files
                depots.hand_on(s.package.name for s in sources.values() if not s.is_as_checked_out)


def _options(task: Task) -> list[str]:
    """Julia counts no line that it interprets, so coverage overrules `--compile`."""
    return [each for each in task.julia_args if not (task.coverage and "--compile=" in each)]


def _test_flags(task: Task) -> list[str]:
    """The tests and all that runs before them get these, so that they share compiled code.
    Pkg.test checks bounds by itself only up to Julia 1.12. Of two such options, the later wins."""
    return ["--check-bounds=yes", *_options(task)]


def _write_launcher(path: Path, command: Sequence[str | Path], shell_words: str = "") -> None:
    files.write(path, f'#!/bin/sh\nexec {shlex.join(map(str, command))} {shell_words} "$@"\n')
    path.chmod(0o755)


def _write_confined_julia(workspace: Workspace) -> Path:
    """A stand-in for Julia's installation, whose `julia` can write nothing but its own /tmp."""
    prefix, box, julia = workspace.scratch / "confined", workspace.sandbox, workspace.julia
    (prefix / "tmp").mkdir(parents=True)
    for name in ("lib", "libexec", "share"):
        (prefix / name).symlink_to(julia.executable.parents[1] / name)
    confined = Sandbox([*box.readable, *box.writable]).prefix(prefix / "tmp")
    _write_launcher(prefix / "bin/julia", [*confined, julia.executable])
    return prefix / "bin/julia"


def _write_project(workspace: Workspace) -> None:
    environment, task = workspace.environment, workspace.task
    bounds = {each.name: each.compat for each in environment.needed if each.compat}
    for pin in environment.pinned:
        bounds[pin.name] = f"={pin.version.partition('+')[0]}"
    deps = {each.name: each.uuid for each in environment.needed}
    deps |= {pin.name: pin.uuid for pin in environment.pinned}
    plan = {
        "confined_julia": str(_write_confined_julia(workspace)) if task.sandbox else "",
        "subject": environment.subject.name,
        "project": str(workspace.subject.root / workspace.subject.project.path),
        "paths": [str(source.folder) for source in workspace.sources.values()],
        "pinned": [pin.model_dump() for pin in environment.pinned],
        "workspace_needs": sorted(
            {u for p in workspace.subject.workspace for u in p.deps.values()}
        ),
        "download_depot": str(workspace.depots.download),
        "lock": str(workspace.depots.shared / "install.lock"),
        "user_home": str(Path.home()),
        "flags": _test_flags(task),
        "args": list(task.args),
        "coverage": task.coverage and f"@{workspace.subject.root}",
    }
    tables: dict[str, Mapping[str, object]] = {
        "project/Project.toml": {"deps": deps, "compat": bounds},
        "plan.toml": plan,
    }
    if task.preferences:
        tables["project/JuliaLocalPreferences.toml"] = task.preferences
    for path, table in tables.items():
        (workspace.scratch / path).write_text(tomlkit.dumps(table), "utf-8")
