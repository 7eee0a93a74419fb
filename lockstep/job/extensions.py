"""A lifted weak bound lets new code into extensions. Those that the suite left out load here."""

from lockstep.job.document import Extension, Failure, Result
from lockstep.job.events import SCRIPTS
from lockstep.job.evidence.evidence import Evidence, broken_extension
from lockstep.job.install.sources import PackageOnDisk
from lockstep.job.workspace import Workspace


def with_extensions(result: Result, workspace: Workspace, evidence: Evidence) -> Result:
    lifted, root = workspace.environment.lifted_weak, workspace.subject.root
    left_out = [
        (source, name)
        for source in workspace.sources.values()
        if source.root == root
        for name, triggers in source.project.extensions.items()
        if name not in evidence.modules
        and any(source.project.listed.get(each) in lifted for each in triggers)
    ]
    loads = [_load(source, name, workspace, evidence) for source, name in left_out]
    logged = (*result.logged, *(failure for _, failure in loads if failure))
    return result.model_copy(update={"extensions": tuple(e for e, _ in loads), "logged": logged})


def _load(
    source: PackageOnDisk, name: str, workspace: Workspace, evidence: Evidence
) -> tuple[Extension, Failure | None]:
    """There is a failure only where code failed, and not where it could not be had."""
    project = source.project
    triggers = [f"{t}={project.listed[t]}" for t in project.extensions[name] if t in project.listed]
    additions = [f"add={each}" for each in triggers]
    if stopped := evidence.of_install(workspace.pkg(*additions, "build")):
        why = stopped.error.partition("\n")[0]
        return Extension(name=name, error=f"What triggers it cannot be installed. {why}"), None
    folder = workspace.new_folder()
    packages = [f"{project.name}={project.uuid}", *triggers]
    run = workspace.observe(folder, [SCRIPTS / "extensions.jl", folder, name, *packages])
    ended = evidence.of_suite(run)
    if other := next((each for each in ended.loaded if not each.expected), None):
        return Extension(name=name, error=f"It needs {other.name} {other.version}."), None
    if run["checked"]:
        undefined = sorted({each for (each,) in run["undefined"]})
        return Extension(name=name, undefined=tuple(undefined)), None
    error = ended.error or "Julia did not load it."
    failure = broken_extension(name, source.package.name).model_copy(update={"message": error})
    return Extension(name=name, error=error), failure if ended.status == "finished" else None
