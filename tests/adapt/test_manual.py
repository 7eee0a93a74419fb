import pytest

from lockstep.adapt.manual import by_branch, by_patch
from lockstep.errors import BadInput
from tests.support.world import git, package, project

CODE = "".join(f"line{n}() = {n}\n" for n in range(12))
ADAPTED = CODE.replace("line1()", "adapté()")
AUTHOR = "Maintainer <maintainer@example.invalid>"


def bounds(**deps):
    return {"Project.toml": project("Dep", deps={"Aa": "1", "Bb": "1", "Cc": "1"} | deps)}


@pytest.fixture
def repo(world):
    world.commit("Dep", package("Dep") | bounds() | {"src/a b.jl": CODE})
    return world.path("Dep")


def paired(trees, repo):
    remote = trees.store.remote(str(repo))
    main, branch = (trees.store.find(remote, name) for name in ("main", "fix"))
    return by_branch(trees.store, main, branch, "the branch fix")


def test_a_branch_goes_on_top_of_a_main_that_moved_on(trees, world, repo):
    world.commit("Dep", {"src/a b.jl": ADAPTED, "src/new.jl": "1\n"}, branch="fix")
    world.commit("Dep", {"src/a b.jl": None, "src/moved.jl": CODE + "more() = 1\n"})
    adaptation = paired(trees, repo)
    files = trees.read(adaptation.tree)
    assert (files["src/moved.jl"], files["src/new.jl"]) == (ADAPTED + "more() = 1\n", "1\n")
    assert (adaptation.origin, adaptation.authors) == ("the branch fix", (AUTHOR,))


def test_a_branch_that_was_squashed_into_main_adds_nothing(trees, world, repo):
    world.commit("Dep", {"src/a b.jl": ADAPTED}, branch="fix")
    world.commit("Dep", {"src/a b.jl": ADAPTED}, message="Squashed")
    assert paired(trees, repo) is None


def test_a_conflict_names_its_file(trees, world, repo):
    world.commit("Dep", {"src/a b.jl": ADAPTED} | bounds(Aa="2"), branch="fix")
    world.commit("Dep", {"src/a b.jl": CODE.replace("line1()", "other()")} | bounds(Bb="2"))
    with pytest.raises(BadInput, match=r"conflicts with the branch fix in src/a b\.jl\."):
        paired(trees, repo)


def test_bounds_merge_entry_by_entry(trees, world, repo):
    world.commit("Dep", {"src/a b.jl": ADAPTED} | bounds(Aa="2", Cc="1.1"), branch="fix")
    world.commit("Dep", bounds(Bb="3", Cc="1.2"))
    adaptation = paired(trees, repo)
    files = trees.read(adaptation.tree)
    assert files["Project.toml"] == bounds(Aa="2", Bb="3", Cc="1.2")["Project.toml"]
    assert files["src/a b.jl"] == ADAPTED
    [note] = adaptation.left
    assert "Cc" in note and '"1.1"' in note


def patched(trees, repo, data):
    path = repo.parent / "fix.patch"
    path.write_bytes(data.encode())
    return by_patch(trees.store, trees.store.find(trees.store.remote(str(repo)), "main"), path)


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: text + "\n", lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n"],
    ids=["no last newline", "clean", "BOM and CRLF"],
)
def test_a_diff_applies_however_it_was_saved(trees, world, repo, saved):
    world.commit("Dep", {"src/a b.jl": ADAPTED}, branch="fix")
    adaptation = patched(trees, repo, saved(git(repo, "diff", "main", "fix")))
    assert trees.read(adaptation.tree)["src/a b.jl"] == ADAPTED
    assert adaptation.origin == "the patch fix.patch"


def test_a_series_of_commits_applies_and_credits_its_author(trees, world, repo):
    world.commit("Dep", {"src/a b.jl": ADAPTED}, branch="fix")
    world.commit("Dep", {"src/a b.jl": ADAPTED + "more\n"}, branch="fix")
    series = git(repo, "format-patch", "--stdout", "main..fix")
    adaptation = patched(trees, repo, series.replace("Maintainer", "=?UTF-8?q?Maintain=C3=A9r?="))
    assert trees.read(adaptation.tree)["src/a b.jl"] == ADAPTED + "more\n"
    assert adaptation.authors == (AUTHOR.replace("Maintainer", "Maintainér"),)


def test_a_patch_that_main_already_has_adds_nothing(trees, repo):
    patch = "--- a/src/a b.jl\t\n+++ b/src/a b.jl\t\n@@ -1,3 +1,3 @@\n"
    assert patched(trees, repo, patch + " line0() = 0\n-was\n+line1() = 1\n line2() = 2\n") is None


def creating(path, mode="100644", text="x"):
    header = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1 @@\n+{text}\n\\ No newline at end of file\n"


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (creating("../outside"), r"changes \.\./outside, which is outside"),
        (creating(".git/config"), r"changes \.git/config, which is outside"),
        (creating("src/link", "120000", "../../outside"), "makes src/link a link"),
        ("--- a/Project.toml\n+++ b/Project.toml\n@@ -1 +1 @@\n-no\n+yes\n", "does not apply"),
        ("Just words.", "is not a patch"),
        ("", "is not a patch"),
    ],
)
def test_a_bad_patch_is_refused(trees, repo, patch, message):
    with pytest.raises(BadInput, match=rf"fix\.patch {message}"):
        patched(trees, repo, patch)
