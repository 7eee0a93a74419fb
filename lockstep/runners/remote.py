"""From a manifest's `actions`, `buildkite` or `slurm` runner to something that runs jobs."""

from lockstep.ecosystem.manifest import Manifest
from lockstep.ecosystem.runners import (
    ActionsSettings,
    BuildkiteSettings,
    RunnerSettings,
    SlurmSettings,
)
from lockstep.errors import BadInput
from lockstep.forge.github import GitHub
from lockstep.runners.actions import ActionsRunner
from lockstep.runners.runner import Runner
from lockstep.runners.slurm import SlurmRunner


def remote_runner(settings: RunnerSettings, manifest: Manifest, github: GitHub) -> Runner:
    """Sends no request."""
    if isinstance(settings, ActionsSettings):
        return ActionsRunner(settings, manifest.install, _repo(settings, manifest, github), github)
    if isinstance(settings, SlurmSettings):
        return SlurmRunner(settings)
    assert isinstance(settings, BuildkiteSettings)
    if not settings.organization:
        raise BadInput(
            "A `buildkite` runner has no `organization`.",
            "Add the name that follows buildkite.com/ in the pipeline's address.",
        )
    from lockstep.runners.buildkite import BuildkiteRunner  # requests is slow to import

    return BuildkiteRunner(settings, manifest.install)


def _repo(settings: ActionsSettings, manifest: Manifest, github: GitHub) -> str:
    if settings.repo:
        repo = github.url_of(settings.repo)
    else:
        repo = manifest.control.url if manifest.control else ""
    if not github.hosts(repo):
        raise BadInput(
            f"An `actions` runner needs a repository on {github.api.server}"
            + (f", which {repo} is not." if repo else "."),
            f"Give it `repo: OWNER/NAME`: the one that holds {settings.workflow}.",
        )
    return repo
