"""What the store reads and writes without git is what git would."""

import os

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.forge.github import GitHub
from lockstep.forge.objects import EMAIL, NAME
from lockstep.forge.ref_listing import read_refs
from tests.support.world import git

names = st.sampled_from(["a", "a.b", "a-", "a0", "é x", "line\nbreak", os.fsdecode(b"\xff")])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
edits = st.lists(st.tuples(paths, st.none() | st.binary(max_size=4)), max_size=8)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits)
def test_trees_are_those_that_git_makes(tmp_path, edits):
    store, tree, rows = Store(), None, b""
    for path, data in edits:
        listing = store.listing(tree) if tree else {}
        if data is None and path not in listing:
            continue
        tree = store.with_files(tree, {path: data})
        assert store.read(tree, [path]) == ({} if data is None else {path: data})
        entry = f"0 {'0' * 40}" if data is None else store.listing(tree)[path]
        rows += os.fsencode(f"{entry}\t{path}\0")
    (tmp_path / "index").unlink(missing_ok=True)
    env = {"GIT_INDEX_FILE": str(tmp_path / "index")}
    store.git("update-index", "-z", "--index-info", stdin=rows, env=env)
    theirs = store.git("write-tree", env=env).decode().strip()
    assert (tree or store.with_files(None, {})) == theirs
    listed = "".join(f"{entry}\t{path}\0" for path, entry in store.listing(theirs).items())
    assert os.fsencode(listed) == store.git("ls-tree", "-rz", theirs)


def test_many_files_are_read_as_few_are():
    store, contents = Store(), {f"{n % 70}/{n}": b"%d" % n * 2000 for n in range(200)}
    tree = store.with_files(None, contents)
    assert store.read(tree, [*contents, "absent", "1"]) == contents


def test_modes_and_submodules_outlive_an_edit():
    store = Store()
    blob = store.tree(store.with_files(None, {"a": b""}), "a")
    rows = f"100755 blob {blob}\trun\n160000 commit {'1' * 40}\tsub\n"
    tree = store.git("mktree", stdin=rows.encode()).decode().strip()
    edited = store.with_files(tree, {"run": b"new"})
    assert store.git("ls-tree", edited).split()[::4] == [b"100755", b"160000"]
    assert store.read(edited, ["run", "sub", "sub/a", "run/a"]) == {"run": b"new"}


@pytest.mark.parametrize("path", ["../a", "a//b", ".git/config", "a/.GIT/b", "/a"])
def test_a_path_that_git_cannot_hold_is_refused(path):
    with pytest.raises(BadInput, match="No path in git"):
        Store().with_files(None, {path: b""})


def test_commits_and_their_history_are_as_git_has_them():
    store = Store()
    tree = store.with_files(None, {"a": b""})
    root = store.commit(tree, "Root")
    ours = store.commit(tree, "Süß\n\nA body. ", root)

    def by_git(who, date, message, *parents):
        env = {"NAME": who[0], "EMAIL": who[1], "DATE": date}
        env = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in env.items()}
        flags = [flag for each in parents for flag in ("-p", each)]
        return store.git("commit-tree", *flags, tree, stdin=message.encode(), env=env).decode()[:40]

    assert ours == by_git((NAME, EMAIL), "@2 +0000", "Süß\n\nA body. \n", root)
    person = ("A Maintainer", "a@example.invalid"), "@1700000000 +0200"
    tip, side = by_git(*person, "\nauthor x <y>\n", ours), by_git(*person, "Side", root)
    commits = root, ours, tip, side, by_git(*person, "Merge", tip, side)
    for base, end in ((one, other) for one in commits for other in commits):
        assert store.log(f"{base}..{end}") == store.log(f"^{base}", end)
        assert store.merge_base(base, end) == store.git("merge-base", base, end).decode().strip()


def test_a_commit_with_a_part_missing_is_not_had():
    store = Store()
    commit = store.commit(store.with_files(None, {"a": b"lost"}), "A fetch was killed")
    blob = store.tree(commit, "a")
    (store.path / "objects" / blob[:2] / blob[2:]).unlink()
    assert not Store().has(commit) and not Store().has(store.tree(commit))


def test_few_readers_stay_and_one_that_was_ended_is_replaced():
    def readers():
        return [each for each in psutil.Process().children() if "cat-file" in each.cmdline()]

    stores = [Store() for _ in range(10)]
    one, other = (stores[0].with_files(None, {"a": data}) for data in (b"1", b"2"))
    assert all(each.read(one, ["a"]) == {"a": b"1"} for each in stores)
    assert len(readers()) == 4
    for each in readers():
        each.kill()
    assert stores[-1].read(other, ["a"]) == {"a": b"2"}


def test_refs_in_one_request_are_those_that_git_lists(github, monkeypatch):
    repo, forge = github.create("A.jl"), GitHub.from_environment()
    repo.commit({"a": "b"}, branch="topic/é")
    repo.open_pull("topic/é")
    git(repo.bare.path, "tag", "--annotate", "--message=One", "v1", repo.head)
    github.log.clear()
    quick = forge.refs(repo.url)
    assert len(github.log) == 1 and quick[0]["refs/tags/v1"] == repo.head
    assert quick == Store(credentials=forge.git_environment).refs(repo.url)
    assert forge.refs(f"{repo.url}-absent") is None

    github.log.clear()
    mirror = {"COUNT": "1", "KEY_0": "url./mirror/.insteadOf", "VALUE_0": github.url}
    for name, value in mirror.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert GitHub.from_environment().refs(repo.url) is None and not github.log


def test_half_a_listing_is_none():
    whole = b"".join(b"003a%b refs/heads/%b\n" % (b"1" * 40, each) for each in (b"a", b"b"))
    assert list(read_refs(whole + b"0000")[0]) == ["refs/heads/a", "refs/heads/b"]
    assert not any(read_refs((whole + b"000")[:end]) for end in range(len(whole) + 4))
    assert not any(map(read_refs, [b"0000", b"0001", b"<html>", whole + b"000dERR gone\n0000"]))


@pytest.mark.parametrize("name", ["a\N{LINE SEPARATOR}b", "a\x85b", "z\N{NO-BREAK SPACE}"])
def test_a_branch_may_have_any_name_that_git_allows(world, name):
    world.commit("A.jl", {"a": "b"})
    git(world.path("A.jl"), "branch", name)
    assert Store().remote(str(world.path("A.jl"))).branches.keys() == {"main", name}
