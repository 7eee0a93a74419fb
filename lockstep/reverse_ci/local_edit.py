"""`edit` and `adapt`: the changes of a bump, made in someone's own checkout."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lockstep.adapt.adaptation import Adaptation
from lockstep.adapt.command import Brief, changes_to_tests, from_result
from lockstep.adapt.confirmation import unconfirmed
from lockstep.adapt.uses import not_compared
from lockstep.ecosystem.bump import Bump, BumpReader, released_name
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.graph import Graph
from lockstep.ecosystem.manifest import Manifest
from lockstep.ecosystem.repository import Repository, read_repository
from lockstep.ecosystem.unreleased import working_tree
from lockstep.english import listed
from lockstep.errors import BadInput, Unavailable, did_you_mean
from lockstep.forge.address import locate
from lockstep.forge.git import Store
from lockstep.host import files
from lockstep.job import worker
from lockstep.julia import bounds
from lockstep.julia.editing import with_compat
from lockstep.plan.plan import Bound, Strategy, bounds_on, entries_of
from lockstep.reverse_ci.adaptations import AdaptationSources, Chain
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.narrowing import bundling_julia, shut_out
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.adapter import adapter_job
from lockstep.session.session import Session

_REGULAR_FILE = "100"  # the start of its mode


def read_checkout(
    session: Session, folder: Path, specs: Sequence[str]
) -> tuple[Repository, tuple[Bump, ...]]:
    """Refuses one in which a project file that may matter is broken, so as not to half edit it."""
    repo = working_tree(session.store, folder.name, folder)
    names = {word for spec in specs for word in re.findall(r"^\w+", spec)}
    if broken := next((each for each in repo.problems if each.concerns(names)), None):
        raise broken.error
    ecosystem = Ecosystem(session.manifest, {**session.ecosystem.repos, str(folder): repo})
    # One set of bumps serves every checkout, although each may name only some of them.
    known = {"", *(name.casefold() for name in ecosystem.uuids)}
    named = [spec for spec in specs if (released_name(spec) or "").casefold() in known]
    specs = named or specs
    bumps = BumpReader(ecosystem, session.registries, session.store, session.pull).read(specs)
    return repo, bumps


def bounds_in(repo: Repository, bumps: Sequence[Bump], strategy: Strategy) -> list[Bound]:
    graph = Graph(Ecosystem(Manifest(), {repo.name: repo}))
    return [
        _with_bundled_copy(repo, bound)
        for bound in bounds_on(graph, bumps, strategy).get(repo.name, [])
    ]


def _with_bundled_copy(repo: Repository, bound: Bound) -> Bound:
    """A bound on a standard library is only widened while a supported Julia needs its old range."""
    if not (bound.compat and bound.new):
        return bound
    if not (julia := bundling_julia(repo, bound.path, bound.dependency, bound.new)):
        return bound
    because = f"Julia {julia.major}.{julia.minor} can use only the copy that it bundles"
    return bound._replace(new=bounds.widen(bound.compat, bound.version), because=because)


def edit_warnings(store: Store, repo: Repository, edits: Sequence[Bound]) -> list[str]:
    return shut_out(store, repo, repo.with_bounds(store, entries_of(edits)))


def write_bounds(folder: Path, edits: Sequence[Bound]) -> None:
    # From the files themselves: git may hold them with other line endings.
    edited = {
        path: with_compat(files.read_bytes(folder / path), entries)
        for path, entries in entries_of(edits).items()
    }
    files.write_all({folder / path: data for path, data in edited.items()})


def write_tree(store: Store, folder: Path, old: str, new: str) -> None:
    """`git apply` deletes a file before it writes it anew, so it gets no edit of one's content."""

    def apply(start: str, *flags: str) -> None:
        if patch := store.diff(start, new):
            env: Mapping[str, str] = {"GIT_WORK_TREE": os.fspath(folder)}
            store.git("apply", "--whitespace=nowarn", *flags, stdin=patch, env=env, cwd=folder)

    apply(old, "--check")
    before, after = store.listing(old), store.listing(new)
    edited = [
        path
        for path in before.keys() & after.keys()
        if before[path] != after[path] and before[path][:3] == after[path][:3] == _REGULAR_FILE
    ]
    # Adapting can take minutes, and these files are about to be replaced whole.
    now = store.listing(store.with_folder(old, folder))
    if touched := [path for path in sorted(edited) if now.get(path) != before[path]]:
        problem = f"{listed(touched)} changed while lockstep was working, so it wrote nothing."
        raise Unavailable(problem, "Run again.")
    if edited:
        # Checked out, so that they have the line endings that .gitattributes asks for.
        with tempfile.TemporaryDirectory(prefix="lockstep-") as scratch:
            store.export(new, Path(scratch))
            files.write_all({folder / path: Path(scratch, path).read_bytes() for path in edited})
    apply(store.with_files(old, store.read(new, edited)))


def adapt_checkout(
    session: Session, folder: Path, specs: Sequence[str], pair: str | None, port: str | None
) -> Outcome:
    """With no tests to choose by: a person's work if there is some, and otherwise all the rest."""
    store = session.store
    repo, bumps = read_checkout(session, folder, specs)
    _refuse_misspelt(session, repo, specs)
    if port:
        repo = replace(repo, name=_name_in(session, repo))
    # A branch is merged onto a commit, which has to hold what is not committed yet.
    repo = replace(repo, commit=store.commit(repo.tree, "The working tree", repo.commit))
    sources = AdaptationSources(session, bumps, repo, pair, strict=True)
    by_people = next(iter(sources.by_people()), ())
    chain = by_people or _without_a_person(sources, port)
    uses, edits = sources.uses(chain), bounds_in(repo, bumps, bounds.widen)
    notes = [*sources.rejected, *not_compared(sources.crossings)]
    if chain:
        # Nothing has earned the old range. This also keeps a second run from rewriting again.
        change = Change.of(store, repo, edits, chain).with_floors(store, edits)
    else:
        broken = {each.package for each in uses if each.is_removed}
        change = Change.of(store, repo, [each for each in edits if each.dependency not in broken])
        notes += [
            f"The bound on {name} is not widened, since the code uses names that it no longer has."
            for name in sorted(broken & {each.dependency for each in edits if each.new})
        ]
    doubts = [] if by_people else unconfirmed(store, repo.tree, change.adapted.tree, {}, ())
    before_command = sources.tip(chain[:-1])
    alerts = (
        changes_to_tests(store, before_command, chain[-1].tree) if change.has_command_code else []
    )
    return Outcome(
        change,
        (),
        done=True,
        uses=uses,
        notes=tuple(dict.fromkeys([*notes, *shut_out(store, repo, change.final)])),
        alerts=tuple(alerts),
        unconfirmed=tuple(doubts),
    )


def _without_a_person(sources: AdaptationSources, port: str | None) -> Chain:
    """Every other source, each on top of those before it."""
    session = sources.session
    if port:
        chain = next(sources.ported(_sibling(session, port)))
    else:
        *_, chain = (), *(list(sources.mined()) or list(sources.by_rules(())))
    is_ported = port and any(each.is_inferred for each in chain)
    if is_ported or not (adapter := session.manifest.adapter):
        return chain
    store, tree = session.store, sources.tip(chain)
    brief = Brief(sources.crossings, uses=sources.uses(chain))
    job = adapter_job(store, adapter, sources.repo.name, tree, brief)
    adaptation = from_result(store, tree, worker.run(job, worker.job_folder(job.id) / "log.txt"))
    return (*chain, adaptation) if adaptation else chain


def _refuse_misspelt(session: Session, repo: Repository, specs: Sequence[str]) -> None:
    """A bump that the checkout does not name is passed over, unless no such package exists."""
    known = {*(name for each in repo.projects for name in each.listed), *session.ecosystem.uuids}
    known |= session.manifest.external.keys()
    registered = session.registries.names()
    spellings = {name.casefold() for name in (*known, *registered)}
    for name in filter(None, map(released_name, specs)):
        hint = did_you_mean(name, known) if name.casefold() not in spellings else ""
        if hint or (registered and name.casefold() not in spellings):
            problem = f"No project file or registry knows a package {name}."
            raise BadInput(problem, hint or "Check the name.")


def _sibling(session: Session, port: str) -> Change:
    location, _, rev = port.rpartition("#")
    if not location:
        raise BadInput(f"--port {port} names no branch.", "Write it as PATH#BRANCH or URL#BRANCH.")
    store = session.store
    main = read_repository(store, "sibling", locate(location, Path.cwd()))
    commit = store.find(store.remote(main.url), rev)
    base = store.merge_base(main.commit, commit)
    if not base or base == commit:
        base = store.first_parent(commit) or commit
    before = replace(main, name=_name_in(session, main)).at_commit(store, base)
    return Change.of(store, before, (), (Adaptation(port, store.tree(commit)),))


def _name_in(session: Session, repo: Repository) -> str:
    homes = (session.ecosystem.homes.get(str(package.uuid)) for package in repo.packages)
    name = next((home.repo.name for home in homes if home), None)
    if not (name and session.manifest.repos[name].words):
        raise BadInput(
            f"The manifest has no `words` for {repo.url}.", "Porting needs both word maps."
        )
    return name
