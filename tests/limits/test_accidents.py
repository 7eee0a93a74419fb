"""A kill or a full disk at any write loses nothing, and running again recovers."""

import os
import time
from functools import partial

import pytest

from lockstep.errors import Unavailable
from lockstep.forge.git import Store
from lockstep.host import paths
from lockstep.host.files import DRAFT_SUFFIX
from lockstep.journal.journal import Journal
from lockstep.journal.rollouts import Approval
from lockstep.reverse_ci.local_edit import write_tree
from tests.limits.accidents import full_disk, kill, recovers, struck
from tests.support.scenes import OLD, chain, release
from tests.support.world import Run, git, project, write

slow = pytest.mark.slow
accidents = pytest.mark.parametrize("accident", [kill, full_disk])


def but_drafts(folder):
    return [each for each in folder.rglob("*") if each.suffix != DRAFT_SUFFIX]


def files_in(folder):
    paths = (each for each in but_drafts(folder) if each.is_file() and ".git" not in each.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def edits_recover(world, folder, command, accident, **options):
    """Each file is at all times what it was or what it becomes."""
    before, after = files_in(folder), {}

    def outcome(_):
        after.update(after or files_in(folder))
        return files_in(folder)

    def is_whole():
        now = files_in(folder)
        assert all(now.get(path) in (before.get(path), after[path]) for path in after)

    recovers(world.root, command, accident, outcome, meanwhile=is_whole, **options)
    assert after != before


@slow
@accidents
def test_editing(world, pretend, accident):
    text = project(deps={"B": "1"})
    write(folder := world.root / "checkout", {"Project.toml": text, "test/Project.toml": text})
    command = partial(pretend.run, world, "edit", "B@2", "--in", folder)
    edits_recover(world, folder, command, accident)


@slow
@accidents
def test_adapting(world, accident):
    folder, store = world.root / "checkout", Store()
    write(folder, {"a.jl": "old(1)\n" * 9, "b.jl": "old(2)\n" * 9, "gone.jl": ""})
    new = store.with_files(None, {"a.jl": b"new(1)\n" * 9, "b.jl": b"new(2)\n" * 9})

    def command():
        try:
            write_tree(store, folder, store.with_folder(None, folder), new)
        except (Unavailable, OSError) as error:
            return Run(3, "", str(error))
        return Run(0, "", "")

    edits_recover(world, folder, command, accident, most=30)
    assert store.with_folder(None, folder) == new


@slow
@accidents
def test_setting_up(world, pretend, accident):
    chain(world)
    git(
        folder := world.path("Base1.jl"), "remote", "add", "origin", "https://github.com/o/Base1.jl"
    )
    options = ["--in", folder, "--registry", world.registry, "--install", "https://git.test/l#v1"]
    edits_recover(world, folder, partial(pretend.run, world, "init", *options), accident)


@slow
@accidents
def test_downloading_and_indexing_a_registry(world, pretend, accident):
    chain(world)
    for args in (["init", "-b", "main"], ["add", "--all"], ["commit", "-m", "Register"]):
        git(world.registry, *args)

    def outcome(done):
        kept = but_drafts(paths.cache() / "registries")
        return done.json, sorted(each.suffix for each in kept)

    args = ["dependents", "Base1", "--json", "--registry", world.registry.as_uri()]
    recovers(world.root, partial(pretend.run, world, *args), accident, outcome, most=30)


@slow
@accidents
def test_testing(world, pretend, accident):
    chain(world)
    report = world.root / "reports/junit.xml"

    def outcome(done):
        return [each["verdict"] for each in done.json["results"]], files_in(report.parent)

    args = ["test", release(world, code=OLD), "--json", "--junit", report]
    recovers(world.root, partial(pretend.run, world, *args), accident, outcome, most=6)


@slow
@accidents
def test_starting_a_rollout(world, pretend, accident):
    chain(world)
    bump = release(world, code=OLD)

    def command():
        return pretend.run(world, "start", bump, "--json")

    def outcome(done):
        states = [[row["state"] for row in each["repos"]] for each in done.json["rollouts"]]
        return states, git(world.path("Mid.jl"), "for-each-ref")

    def wait():
        pretend.later += 3600  # for the turn and the claims of the pass that was stopped

    recovers(world.root, command, accident, outcome, most=6, meanwhile=wait)


def approve(url, commit):
    return Journal(Store(), str(url), "lockstep-journal").add(
        Approval(time=0, commit=commit, by="maintainer")
    )


def approved(url):
    return [each.commit for each in Journal(Store(), str(url), "lockstep-journal").all(Approval)]


@pytest.mark.parametrize("step", range(3))
def test_a_journal_that_was_killed_at_birth_is_made_again(tmp_path, step):
    Store().apart("journals")
    assert struck(lambda: approve(tmp_path / "journal", "a"), kill, step)[0] is None
    assert approve(tmp_path / "journal", "a")


def leave(path):
    write(path.parent, {path.name: ""})
    os.utime(path, (time.time() - 60,) * 2)


def test_the_locks_of_a_killed_git_stop_neither_the_store_nor_the_journal(tmp_path):
    journal, store = tmp_path / "journal", paths.cache() / "git/journals"
    for name in ("HEAD.lock", "config.lock", "objects/pack/tmp_pack_a"):
        leave(store / name)
    approve(journal, "a")
    leave(journal / "refs/heads/lockstep-journal.lock")
    approve(journal, "b")
    (tip,) = store.glob("refs/fetched/*")
    leave(tip.with_suffix(".lock"))
    git(store, "prune", "--expire=now")
    leave(store / "objects/pack/tmp_pack_a")
    assert approved(journal) == ["a", "b"]
    assert not (store / "objects/pack/tmp_pack_a").exists()


def test_a_lock_on_a_persons_branch_is_named_and_stays(world):
    world.add("A")
    leave(lock := world.path("A.jl") / ".git/refs/heads/main.lock")
    with pytest.raises(Unavailable, match=r"main\.lock .* delete it"):
        Store().push(str(world.path("A.jl")), "main", None, expected=None)
    assert lock.exists()


def test_a_full_disk_is_not_a_patch_that_does_not_apply():
    store = Store()
    old, new = (store.with_files(None, {"a": text}) for text in (b"old\n", b"new\n"))
    done, _ = struck(lambda: store.with_patch(old, store.diff(old, new), "It"), full_disk, 0)
    assert "File size limit exceeded" in done.err and "does not apply" not in done.err


def test_a_killed_prune_leaves_no_half_of_anything(world, pretend):
    parts = {f"git/{name}/file": "" for name in ("objects", "refs")}
    write(paths.cache(), parts)
    assert struck(lambda: pretend.run(world, "cache", "prune", "--all"), kill, 1)[0] is None
    assert not (paths.cache() / "git").exists()
    pretend.run(world, "cache", "prune")
    assert not list(paths.cache().glob("pruned-*"))


def test_a_file_that_is_edited_while_lockstep_adapts_it_is_not_overwritten(tmp_path):
    store, folder, text = Store(), tmp_path / "App.jl", "old()\n" + "# more\n" * 20
    write(folder, {"a.jl": text, "b.jl": text})
    old = store.with_folder(None, folder)
    new = store.with_files(
        old, dict.fromkeys(["a.jl", "b.jl"], text.replace("old", "new").encode())
    )
    write(folder, {"b.jl": f"{text}mine()\n"})
    with pytest.raises(Unavailable, match=r"b\.jl changed"):
        write_tree(store, folder, old, new)
    assert [(folder / each).read_text() for each in ("a.jl", "b.jl")] == [text, f"{text}mine()\n"]
