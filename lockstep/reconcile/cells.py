"""The matrix of reverse CI: each dependent package, suite and Julia version."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lockstep.errors import BadInput, did_you_mean
from lockstep.job.document import Task
from lockstep.judge.finding import Finding
from lockstep.julia.toolchain import default_julia
from lockstep.plan.footprint import Footprint
from lockstep.plan.manifest import Manifest, Suite
from lockstep.plan.plan import RepoPlan

DEFAULT_SUITES = {"test": Suite()}


@dataclass(frozen=True, eq=False)
class Cell:
    footprint: Footprint
    name: str
    suite: Suite
    julia: str
    launches: bool = False  # runs on a GPU the kernels that the same suite compiled

    @property
    def repo(self) -> str:
        return self.footprint.subject.repo.name

    @property
    def uuid(self) -> str:
        return str(self.footprint.subject.project.uuid)

    @property
    def on_gpu(self) -> bool:
        return self.launches or bool(self.suite.device and not self.suite.targets)

    @property
    def is_costly(self) -> bool:
        return self.on_gpu or bool(self.suite.benchmarks)

    def lacks_probe(self, manifest: Manifest) -> bool:
        task = self.task(manifest)
        return bool(task.device and not task.probe)

    def task(self, manifest: Manifest) -> Task:
        suite = self.suite
        device = None if suite.targets else suite.device
        return Task(
            script=suite.script,
            args=suite.args,
            setup=suite.setup,
            env=suite.env,
            preferences=suite.preferences,
            timeout=suite.timeout,
            device=device,
            probe=manifest.probes.get(suite.probe or device) if device else None,
            coverage=suite.coverage,
            targets=suite.targets,
            benchmarks=bool(suite.benchmarks),
        )

    def pending(self) -> Finding:
        return Finding(
            repo=self.repo,
            package=str(self.footprint.subject.project.name),
            suite=f"{self.name}:launch" if self.launches else self.name,
            julia=self.julia,
            optional=self.suite.optional,
            on_gpu=self.on_gpu,
        )


def cells_of(repo: RepoPlan, manifest: Manifest) -> Iterator[Cell]:
    if not repo.subjects:
        return
    settings = manifest.repos[repo.name]
    for name, suite in (settings.suites or DEFAULT_SUITES).items():
        for footprint in _subjects(repo, name, suite):
            for julia in suite.julia or settings.julia or manifest.julia or [default_julia()]:
                yield Cell(footprint, name, suite, julia)
                if suite.targets and (suite.launch_on or suite.device):
                    yield Cell(footprint, name, suite, julia, launches=True)


def uncovered(repo: RepoPlan, cells: list[Cell]) -> list[Footprint]:
    """Dependent packages that no suite of their repository would install."""
    covered = {uuid for cell in cells for uuid in cell.footprint.checkouts}
    return [each for each in repo.subjects if each.subject.project.uuid not in covered]


def _subjects(repo: RepoPlan, name: str, suite: Suite) -> list[Footprint]:
    checkout = repo.subjects[0].subject.repo
    known = [str(each.name) for each in checkout.packages]
    for package in suite.packages:
        if package not in known:
            problem = (
                f"The suite {name} of {repo.name} names {package}, which is not a package there."
            )
            raise BadInput(problem, did_you_mean(package, known))
    if suite.project and not checkout.project_in(suite.project):
        raise BadInput(
            f"The suite {name} of {repo.name} names {suite.project}, which has no project."
        )
    if suite.packages:
        return [each for each in repo.subjects if each.subject.project.name in suite.packages]
    if suite.script:
        words = re.findall(r"\w+", suite.script)
        at_root = [each for each in repo.subjects if not each.subject.project.folder]
        named = [each for each in repo.subjects if each.subject.project.name in words]
        return (at_root or named or list(repo.subjects))[:1]
    return [each for each in repo.subjects if checkout.has_tests(each.subject.project)]
