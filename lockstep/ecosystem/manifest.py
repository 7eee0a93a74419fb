"""The manifest: what maintainers intend for their ecosystem."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from lockstep import limits, yamlfile
from lockstep.ecosystem.runners import CONTROL_WORKFLOW, LOCAL, RunnerSettings
from lockstep.errors import BadInput, did_you_mean
from lockstep.forge.address import is_url, locate
from lockstep.forge.pulls import MergeMethod
from lockstep.host import files, paths
from lockstep.judge.verdict import acceptable
from lockstep.julia.compat import Compat
from lockstep.julia.project import FILE_NAMES
from lockstep.julia.version import Version
from lockstep.yamlfile import Seconds, Section, Text, Texts


def _checked(parse: Any) -> AfterValidator:
    return AfterValidator(lambda text: (parse(text), text)[1])


def _julia_option(text: str) -> str:
    if not re.fullmatch(r"--?\w\S*", text):
        raise ValueError(
            f"{text!r} is not one option of Julia. List each by itself, as in [-O1, --threads=2]."
        )
    if text.partition("=")[0] == "--project":
        raise ValueError("lockstep makes the project that a job runs in. See a suite's `project`.")
    return text


VersionText = Annotated[Text, _checked(Version.parse)]
CompatText = Annotated[Text, _checked(Compat.parse)]
PackageName = Annotated[str, AfterValidator(lambda name: name.removesuffix(".jl"))]
PackageNames = Annotated[tuple[PackageName, ...], yamlfile.OneOrMore]
JuliaArgs = Annotated[
    tuple[Annotated[Text, AfterValidator(_julia_option)], ...], yamlfile.OneOrMore
]
Accepted = Annotated[tuple[Annotated[str, AfterValidator(acceptable)], ...], yamlfile.OneOrMore]


class Suite(Section):
    script: str | None = None
    args: Texts = ()
    selects_files: bool | None = None  # None: if its tests depend on ParallelTestRunner
    baseline: Literal["always", "on-failure"] = "always"
    packages: PackageNames = ()
    project: str | None = None
    julia: Texts = ()
    julia_args: JuliaArgs | None = None  # None: the top level's
    runner: str = "local"
    device: Literal["nvidia", "amd", "intel", "apple"] | None = None
    probe: str | None = None
    setup: str | None = None
    env: dict[str, Text | None] = Field(default={})
    preferences: dict[PackageName, dict[str, JsonValue]] = Field(default={})
    timeout: Seconds = 3600.0
    sandbox: bool = False
    optional: bool = False
    accept: Accepted = ()
    coverage: bool = False
    targets: Texts = ()
    launch_on: str | None = None
    benchmarks: Literal["report", "block"] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.targets or self.benchmarks) and not self.script:
            raise ValueError("a kernel or benchmark suite needs a `script`.")
        if self.targets and self.device not in (None, "nvidia"):
            raise ValueError("only NVIDIA kernels are launched. Give `device` a suite of its own.")
        if (self.targets or self.benchmarks) and self.baseline != "always":
            raise ValueError("a kernel or benchmark suite always needs its baseline.")
        if (self.targets or self.benchmarks) and self.selects_files:
            raise ValueError("a kernel or benchmark suite has no test files to select.")
        if self.launch_on and not self.targets:
            raise ValueError("`launch_on` needs the `targets` to compile kernels for.")
        return self


class Repo(Section):
    url: str
    branch: Text | None = None
    julia: Texts = ()
    suites: dict[Text, Suite] = Field(default={})
    merge: MergeMethod | None = None
    checks: bool = True  # False for a repository that has no CI of its own to wait for
    required_checks: Texts = ()  # names, in which * stands for any text
    ignored_checks: Texts = ()
    registers: bool = Field(False, alias="register")
    words: dict[str, str] = Field(default={})
    accept: Accepted = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.required_checks and not self.checks:
            raise ValueError(
                "`checks: false` says that it has no CI. Drop it or `required_checks`."
            )
        return self


class Need(Section):
    compat: CompatText | None = None
    at: Literal["build", "run"] = "run"
    optional: bool = False


class External(Section):
    version: VersionText
    needs: dict[str, Need] = Field(default={})


class Control(Section):
    """The repository that holds the shared journal and the tracking issues."""

    url: str
    branch: str = "lockstep-journal"


class Adapter(Section):
    command: str
    timeout: Seconds = 600.0
    attempts: int = Field(1, gt=0, le=10)
    sandbox: bool = False


class Watch(Section):
    ignore: PackageNames = ()
    hold: dict[PackageName, str] = Field(default={})
    cool_down: Seconds = 0.0
    stale_after: Seconds = 3 * 86400.0


def _url_alone(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


class Manifest(Section):
    format: Literal[1] = Field(1, alias="schema")
    name: Text = "ecosystem"
    registries: Texts | None = None
    julia: Texts = ()
    julia_args: JuliaArgs = ()
    ignore: Texts = ("/docs/", "*.md")
    accept: Accepted = ()
    repos: dict[Text, Annotated[Repo, BeforeValidator(_url_alone)]] = Field(
        default={}, max_length=limits.REPOSITORIES
    )
    runners: dict[str, RunnerSettings] = Field(default={})
    probes: dict[str, str] = Field(default={})
    external: dict[str, External] = Field(default={})
    # Each is the path of a migration file, or its content.
    migrations: dict[PackageName, Annotated[tuple[Any, ...], yamlfile.OneOrMore]] = Field(
        default={}
    )
    adapter: Adapter | None = None
    control: Annotated[Control, BeforeValidator(_url_alone)] | None = None
    install: str | None = None
    max_pulls: int = Field(10, gt=0)
    watch: Watch = Watch()

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for repo_name, repo in self.repos.items():
            for name, suite in repo.suites.items():
                where = f"repos.{repo_name}.suites.{name}"
                _check_known(where, "runners", suite.runner, ["local", *self.runners])
                _check_known(where, "runners", suite.launch_on, ["local", *self.runners])
                _check_known(where, "probes", suite.probe, list(self.probes))
        return self

    def runner(self, name: str) -> RunnerSettings:
        return self.runners.get(name) or LOCAL

    def accepting(self, verdicts: Iterable[str]) -> Self:
        return self.model_copy(update={"accept": (*self.accept, *verdicts)})

    def anchored(self, folder: Path) -> Self:
        """With every relative path taken from `folder`, and every URL in one spelling."""

        def located(section: Any) -> Any:
            return section and section.model_copy(update={"url": locate(section.url, folder)})

        def place(text: str) -> str:
            exists = os.path.exists(folder / text)  # noqa: PTH110 (that raises on a long name)
            is_path = not is_url(text) and ("/" in text or exists)
            return locate(text, folder) if is_path else text

        def with_julias(section: Any) -> Any:
            julias = tuple(julia_from(each, folder) for each in section.julia)
            return section.model_copy(update={"julia": julias})

        def anchored_repo(repo: Repo) -> Any:
            suites = {name: with_julias(suite) for name, suite in repo.suites.items()}
            return located(with_julias(repo)).model_copy(update={"suites": suites})

        changes = {
            "registries": self.registries and tuple(map(place, self.registries)),
            "repos": {name: anchored_repo(repo) for name, repo in self.repos.items()},
            "control": located(self.control),
            "migrations": {
                package: tuple(folder / each if isinstance(each, str) else each for each in held)
                for package, held in self.migrations.items()
            },
            "julia": with_julias(self).julia,
        }
        return self.model_copy(update=changes)


def julia_from(wanted: str, folder: Path) -> str:
    """A version or a channel as it is; a path made absolute."""
    return locate(wanted, folder) if "/" in wanted else wanted


def _check_known(where: str, section: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or "Add it there."
        raise ValueError(f"{where} names {name!r}, which is not in `{section}`. {hint}")


def manifest_path(name_or_path: str) -> Path:
    """A file, or the name of a manifest that ships with lockstep."""
    shipped = {path.stem: path for path in paths.shipped("manifests").glob("*.yaml")}
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    if name_or_path in shipped:
        return shipped[name_or_path]
    raise BadInput(
        f"There is no manifest {name_or_path}.",
        did_you_mean(name_or_path, shipped)
        or "Name one with --manifest, use --repos DIR, or write one with `lockstep init`.",
    )


def read_manifest(path: Path) -> Manifest:
    manifest = yamlfile.parse(files.read_text(path), Manifest, str(path))
    return manifest.anchored(path.resolve().parent)


def manifest_of_folder(folder: Path) -> Manifest:
    """Each subfolder is a repository, unless the folder is a package's checkout itself."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder.", "--repos takes a folder of repositories.")
    found = sorted(each for each in folder.iterdir() if each.is_dir() and each.name[0] != ".")
    if (folder / "src").is_dir() and any((folder / name).is_file() for name in FILE_NAMES):
        found = [folder.resolve()]
    if len(found) > limits.REPOSITORIES:
        raise BadInput(f"{folder} holds more than the limit of {limits.REPOSITORIES} repositories.")
    repos = {each.name: Repo(url=str(each.resolve())) for each in found}
    return Manifest(name=folder.resolve().name, repos=repos)


def without_local_code(manifest: Manifest) -> Manifest:
    """Local runners become the control repository's job workflow. The adapter command is dropped,
    since it works in a dependent's checkout, on what a job has printed."""
    runners = {name: manifest.runner(name) for name in ("local", *manifest.runners)}
    remote = {
        name: CONTROL_WORKFLOW if runner.is_local else runner for name, runner in runners.items()
    }
    return manifest.model_copy(update={"runners": remote, "adapter": None})
