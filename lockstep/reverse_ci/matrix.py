"""The matrix of reverse CI: each dependent package, suite and Julia version."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lockstep.ecosystem.manifest import Manifest, Repo, Suite, julia_from
from lockstep.ecosystem.repository import Repository
from lockstep.english import listed
from lockstep.errors import BadInput, did_you_mean
from lockstep.job.document import Task
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.julia.toolchain import default_julia
from lockstep.plan.install_set import InstallSet
from lockstep.plan.plan import RepoPlan


@dataclass(frozen=True, eq=False)
class Cell:
    install_set: InstallSet
    name: str
    suite: Suite
    julia: str
    accept: frozenset[str]
    launches: bool = False  # runs on a GPU the kernels that the same suite compiled

    @property
    def repo(self) -> str:
        return self.install_set.subject.repo.name

    @property
    def uuid(self) -> str:
        return str(self.install_set.subject.project.uuid)

    @property
    def label(self) -> str:
        return self.pending().label

    @property
    def on_gpu(self) -> bool:
        return self.launches or bool(self.suite.device and not self.suite.targets)

    @property
    def is_costly(self) -> bool:
        return self.on_gpu or bool(self.suite.benchmarks)

    @property
    def selects_files(self) -> bool:
        """Whether its arguments can name the test files to run."""
        if self.suite.selects_files is not None:
            return self.suite.selects_files
        needed = {each.name for each in self.install_set.needed}
        return not self.suite.script and "ParallelTestRunner" in needed

    def lacks_probe(self, manifest: Manifest) -> bool:
        task = self.task(manifest)
        return bool(task.device and not task.probe)

    def task(self, manifest: Manifest) -> Task:
        suite = self.suite
        device = None if suite.targets else suite.device
        return Task(
            script=suite.script,
            args=suite.args,
            julia_args=manifest.julia_args if suite.julia_args is None else suite.julia_args,
            setup=suite.setup,
            env=suite.env,
            preferences=suite.preferences,
            timeout=suite.timeout,
            device=device,
            probe=manifest.probes.get(suite.probe or device) if device else None,
            sandbox=suite.sandbox,
            coverage=suite.coverage,
            targets=suite.targets,
            benchmarks=bool(suite.benchmarks),
        )

    def pending(self) -> Finding:
        return Finding(
            repo=self.repo,
            package=str(self.install_set.subject.project.name),
            suite=f"{self.name}:launch" if self.launches else self.name,
            julia=self.julia,
            optional=self.suite.optional,
            on_gpu=self.on_gpu,
            accept=self.accept,
        )


@dataclass(frozen=True)
class Selection:
    """What a person asks for in place of the manifest's matrix. Empty leaves that as it is."""

    suites: Sequence[str] = ()
    julias: Sequence[str] = ()

    @classmethod
    def read(cls, manifest: Manifest, suites: Sequence[str], julias: Sequence[str]) -> Self:
        known = {name: None for repo in manifest.repos.values() for name in suites_of(repo)}
        for name in (each for each in suites if each not in known):
            remedy = did_you_mean(name, known) or f"It has {listed(known)}."
            raise BadInput(f"{manifest.name} has no suite {name}.", remedy)
        return cls(suites, [julia_from(each, Path.cwd()) for each in dict.fromkeys(julias)])


EVERYTHING = Selection()


def suites_of(settings: Repo) -> Mapping[str, Suite]:
    return settings.suites or {"test": Suite()}


def julias_of(manifest: Manifest, repo: str, suite: Suite) -> Sequence[str]:
    return suite.julia or manifest.repos[repo].julia or manifest.julia or [default_julia()]


def cells_of(repo: RepoPlan, manifest: Manifest, only: Selection = EVERYTHING) -> Iterator[Cell]:
    if not repo.subjects:
        return
    for name, suite in suites_of(manifest.repos[repo.name]).items():
        if only.suites and name not in only.suites:
            continue
        accept = _accepted(manifest, repo.name).union(suite.accept)
        for install_set in _subjects(repo, name, suite):
            for julia in only.julias or julias_of(manifest, repo.name, suite):
                yield Cell(install_set, name, suite, julia, accept)
                if suite.targets and (suite.launch_on or suite.device):
                    yield Cell(install_set, name, suite, julia, accept, launches=True)


def untested(repo: RepoPlan, cells: Sequence[Cell], manifest: Manifest) -> list[Finding]:
    """A finding for each dependent package that no suite of its repository would install."""
    covered = {uuid for cell in cells for uuid in cell.install_set.checkouts}
    return [
        Finding(
            repo.name,
            str(each.subject.project.name),
            "test",
            "",
            # Where the manifest chooses the suites, what they leave out does not count.
            optional=bool(cells and manifest.repos[repo.name].suites),
            accept=_accepted(manifest, repo.name),
            verdict=Verdict.NOT_EXERCISED,
            reason="No suite covers it.",
            skipped=True,
        )
        for each in repo.subjects
        if each.subject.project.uuid not in covered
    ]


def _accepted(manifest: Manifest, repo: str) -> frozenset[str]:
    return frozenset((*manifest.accept, *manifest.repos[repo].accept))


def misfits(repo: Repository, name: str, suite: Suite) -> Iterator[BadInput]:
    """What a suite names and its repository lacks."""
    where, known = f"The suite {name} of {repo.name}", [str(each.name) for each in repo.packages]
    for package in (each for each in suite.packages if each not in known):
        remedy = did_you_mean(package, known) or f"It holds {listed(known) or 'none'}."
        yield BadInput(f"{where} names {package}, which is not a package there.", remedy)
    if suite.project and not repo.project_in(suite.project):
        yield BadInput(
            f"{where} names {suite.project}, which has no project file.",
            "Give the folder, from the repository's root.",
        )


def _subjects(repo: RepoPlan, name: str, suite: Suite) -> list[InstallSet]:
    checkout = repo.subjects[0].subject.repo
    for error in misfits(checkout, name, suite):
        raise error
    if suite.packages:
        return [each for each in repo.subjects if each.subject.project.name in suite.packages]
    if suite.script:
        words = re.findall(r"\w+", suite.script)
        at_root = [each for each in repo.subjects if not each.subject.project.folder]
        named = [each for each in repo.subjects if each.subject.project.name in words]
        return (at_root or named or list(repo.subjects))[:1]
    return [each for each in repo.subjects if checkout.has_tests(each.subject.project)]
