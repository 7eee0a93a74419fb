"""What stands between a set-up and a working rollout, and how to fix it. Only reads."""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from lockstep import yamlfile
from lockstep.ecosystem.manifest import Manifest, Suite, without_local_code
from lockstep.ecosystem.repository import read_repository
from lockstep.ecosystem.runners import ActionsSettings
from lockstep.english import count, listed, some
from lockstep.errors import BadInput, LockstepError
from lockstep.forge.address import is_url
from lockstep.forge.git import Store, name_clash
from lockstep.forge.github import GitHub
from lockstep.forge.web import Refused
from lockstep.host import files
from lockstep.journal.rollouts import BRANCH_PREFIX
from lockstep.journal.watch import staleness
from lockstep.julia import toolchain
from lockstep.julia.registry.registries import Registries
from lockstep.reverse_ci.matrix import julias_of, misfits, suites_of
from lockstep.runners import shipping
from lockstep.runners.remote import remote_runner
from lockstep.session.session import Session
from lockstep.setup import workflows
from lockstep.setup.check import Check
from lockstep.setup.init import MANIFEST, hosted_url
from lockstep.setup.tokens import check_tokens
from lockstep.setup.workflows import BOT, JOB, NOTICE, PIPELINE, SCHEDULE, SOURCE, Installed

_HOSTED_LABELS = ("ubuntu-", "macos-", "windows-")
_PARTNERS = {BOT: NOTICE, NOTICE: BOT, SCHEDULE: JOB}


def problem(error: LockstepError, subject: str = "") -> Check:
    remedy = error.remedy or "Check the address, and that git may read it."
    return Check("problem", f"{subject}: {error.problem}" if subject else error.problem, remedy)


def guarded(checks: Iterable[Check], subject: str = "") -> Iterator[Check]:
    """An error ends these checks, and is the last of them."""
    try:
        yield from checks
    except LockstepError as error:
        yield problem(error, subject)


def installed_workflows(folder: Path) -> dict[str, Installed | BadInput]:
    found: dict[str, Installed | BadInput] = {}
    for name in (BOT, NOTICE, SCHEDULE, JOB, PIPELINE):
        if (path := folder / workflows.FOLDER / name).exists():
            try:
                found[name] = workflows.read(name, files.read_text(path), name)
            except BadInput as error:
                found[name] = error
    return found


def control_session(installed: Mapping[str, Installed | BadInput]) -> Session | None:
    """With the manifest of the control repository that an upstream's bot names."""
    bot = installed.get(BOT)
    if not (isinstance(bot, Installed) and (named := bot.settings[workflows.CONTROL])):
        return None
    github = GitHub.from_environment()
    url, store = hosted_url(named, github), Store(credentials=github.git_environment)
    if (text := _file_in(store, url, MANIFEST)) is None:
        raise BadInput(f"{url} has no {MANIFEST}.", "Run `lockstep init --role control` there.")
    manifest = yamlfile.parse(text, Manifest, f"{url}/{MANIFEST}").anchored(Path.cwd())
    return Session(manifest, Registries.open(manifest.registries), url)


def examine(
    session: Session, installed: Mapping[str, Installed | BadInput]
) -> dict[str, list[Check]]:
    manifest = session.manifest
    # These workflows send even the local suites to the control repository's.
    sent = without_local_code(manifest) if installed.keys() & {BOT, SCHEDULE} else manifest
    runners = {suite.runner for _, _, suite in _suites(sent)}
    runners |= {suite.launch_on for _, _, suite in _suites(sent) if suite.launch_on}
    is_sent_away = installed or not all(sent.runner(name).shares_files for name in runners)
    sections: dict[str, list[Iterable[Check]]] = {
        "manifest": [
            *(check(session) for check in (_repositories, _branches, _journal)),
            _from_elsewhere(manifest) if is_sent_away else (),
        ],
        "julia": [_julia(wanted) for wanted in _local_julias(manifest)],
        "token": [check_tokens(session.github, manifest)],
        "runners": [guarded(_runner(session, sent, name), name) for name in sorted(runners)],
        "workflows": [check_workflows(installed, manifest)],
    }
    return {
        name: [check for checks in parts for check in guarded(checks)]
        for name, parts in sections.items()
    }


def _suites(manifest: Manifest) -> Iterator[tuple[str, str, Suite]]:
    for repo, settings in manifest.repos.items():
        for name, suite in suites_of(settings).items():
            yield repo, name, suite


def _repositories(session: Session) -> Iterator[Check]:
    manifest, ecosystem = session.manifest, session.ecosystem
    read = count(len(ecosystem.repos), "repository", "repositories")
    yield Check("ok", f"{manifest.name} is valid, its registries open, and {read} can be read.")
    yield from (problem(e.error, e.repo) for e in ecosystem.problems if e.concerns(set()))
    for name, suite_name, suite in _suites(manifest):
        if repo := ecosystem.repos.get(name):
            yield from map(problem, misfits(repo, suite_name, suite))
        if suite.device and not (suite.targets or suite.probe or suite.device in manifest.probes):
            remedy = f"Add `probes.{suite.device}`; the shipped juliagpu manifest has one."
            finding = f"The suite {suite_name} of {name} has no probe, so it can never pass."
            yield Check("problem", finding, remedy)
    for path in (each for held in manifest.migrations.values() for each in held):
        if isinstance(path, Path) and not path.is_file():
            yield Check("problem", f"There is no {path}.", "Fix the path in `migrations`.")


def _branches(session: Session) -> Iterator[Check]:
    for name, repo in session.ecosystem.repos.items():
        settings = session.manifest.repos[name]
        branches = repo.remote.branches if repo.remote else {}
        if clash := name_clash(repo.url, f"{BRANCH_PREFIX}NAME", branches):
            yield problem(clash, name)
        is_elsewhere = is_url(repo.url) and not session.forge(repo.url).has_pulls
        if is_elsewhere and settings.merge and settings.checks:
            finding = f"{name} is to be merged, but only GitHub's checks can be read."
            yield Check("problem", finding, "Set `checks: false` to merge it without them.")


def _from_elsewhere(manifest: Manifest) -> Iterator[Check]:
    """What works here, and will not on another machine."""
    paths = [name for name, repo in manifest.repos.items() if not is_url(repo.url)]
    paths += [f"the registry {each}" for each in manifest.registries or () if each.startswith("/")]
    if paths:
        finding = f"CI cannot read a folder of this machine: {some(paths)}."
        yield Check("note", finding, "Give each one's URL in the manifest.")
    if "/OWNER/" in (manifest.install or ""):
        remedy = "Name a copy of lockstep that CI can read, here and in the workflows."
        yield Check("note", "`install` still holds the manual's placeholder, OWNER.", remedy)


def _journal(session: Session) -> Iterator[Check]:
    if stale := staleness(session.journal, session.manifest, session.clock()):
        remedy = f"Enable {SCHEDULE}: GitHub turns a schedule off after 60 quiet days."
        yield Check("problem", stale, remedy)


def _local_julias(manifest: Manifest) -> list[str]:
    wanted = (
        julia
        for repo, _, suite in _suites(manifest)
        if manifest.runner(suite.runner).is_local
        for julia in julias_of(manifest, repo, suite)
    )
    return list(dict.fromkeys(wanted))


def _julia(wanted: str) -> Iterator[Check]:
    if found := toolchain.installed_julia(wanted):
        yield Check("ok", f"Julia {wanted} is {found.version}, at {found.executable}.")
    else:
        remedy = f"The first local job installs it; or run `juliaup add {wanted}`."
        yield Check("note", f"Julia {wanted} is not installed.", remedy)


def _runner(session: Session, manifest: Manifest, name: str) -> Iterator[Check]:
    settings = manifest.runner(name)
    if settings.is_local:
        yield Check("ok", f"{name} is this machine.")
        return
    runner = remote_runner(settings, manifest, session.github)
    if settings.kind == "actions":
        control = manifest.control.url if manifest.control else ""
        url = hosted_url(settings.repo or control, session.github)
        yield from _actions_runner(session, name, settings, url)
    elif settings.kind == "buildkite":
        runner.find("doctor")  # a read, which needs the token and the pipeline
        pipeline = f"{settings.organization}/{settings.pipeline}"
        yield Check("ok", f"{name}: the token reads {pipeline}. Its agents were not checked.")
    elif settings.kind == "slurm":
        runner.find("doctor")
        yield Check("ok", f"{name}: Slurm answers. Its partition and nodes were not checked.")


def _actions_runner(
    session: Session, name: str, settings: ActionsSettings, url: str
) -> Iterator[Check]:
    github, path = session.github, f"{workflows.FOLDER}/{settings.workflow}"
    if (text := _file_in(session.store, url, path)) is None:
        remedy = "Write it with `lockstep init --role control`, and push it."
        raise BadInput(f"The default branch of {url} has no {path}.", remedy)
    if workflows.read(JOB, text, path).is_as_shipped:
        yield Check("ok", f"{name}: {url} has {settings.workflow}.")
    else:
        yield Check("note", f"{name}: {path} is not this version's.", workflows.renewal(JOB))
    if github.api.token(url) and not github.can_push(url):
        remedy = "Give it write access to Actions there."
        yield Check("note", f"{name}: the token may be unable to start jobs in {url}.", remedy)
    if all(label.startswith(_HOSTED_LABELS) for label in settings.labels):
        return
    wanted, labels = {each.casefold() for each in settings.labels}, listed(settings.labels)
    try:
        offered = github.runner_labels(url)
    except Refused:
        finding = f"{name}: only an administrator's token can see who has the labels {labels}."
        yield Check("note", finding, f"Look at {url}/settings/actions/runners.")
        return
    if not any(wanted <= {label.casefold() for label in each} for each in offered):
        remedy = "Unless the organization shares one, add a runner or fix `labels`."
        yield Check("note", f"{name}: no runner of {url} has the labels {labels}.", remedy)


def check_workflows(
    installed: Mapping[str, Installed | BadInput], manifest: Manifest | None
) -> Iterator[Check]:
    if not installed:
        remedy = "`lockstep init` writes them. A Buildkite step needs none, and is not checked."
        yield Check("note", "None of lockstep's GitHub workflows is here.", remedy)
    for name, workflow in installed.items():
        if isinstance(workflow, BadInput):
            yield problem(workflow)
        else:
            faults = list(guarded(_faults(name, workflow, installed, manifest), name))
            yield from faults or [Check("ok", f"{name} is this version's.")]


def _faults(
    name: str, workflow: Installed, others: Container[str], manifest: Manifest | None
) -> Iterator[Check]:
    if name in _PARTNERS and _PARTNERS[name] not in others:
        yield Check("problem", f"{name} needs {_PARTNERS[name]}.", "`lockstep init` writes it.")
    if not workflow.is_as_shipped:
        yield Check("note", f"{name} was edited, or is another version's.", workflows.renewal(name))
    if name in (BOT, SCHEDULE) and manifest and not manifest.control:
        remedy = "Set `control` in the manifest to the repository that holds it."
        yield Check("problem", f"{name} would lose its journal after every run.", remedy)
    for key, value in workflow.settings.items():
        if not value and key != workflows.CONTROL:
            yield Check("problem", f"{name} leaves {key} empty.", "Set it at the top of the file.")
    if source := workflow.settings.get(SOURCE):
        of_jobs = manifest.install if manifest and name != PIPELINE else None
        if source != (wanted := shipping.source(of_jobs or source)):
            finding = f"{name} would not install the lockstep that its jobs do."
            yield Check("problem", finding, f"Set {SOURCE} to {wanted}.")


def _file_in(store: Store, url: str, path: str) -> str | None:
    """On the default branch."""
    data = store.read(read_repository(store, url, url).tree, [path]).get(path)
    return None if data is None else files.decode(data, path)
