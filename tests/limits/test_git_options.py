"""A ref or a URL is never read as an option of git."""

from contextlib import suppress

import pytest

from lockstep.errors import LockstepError
from lockstep.forge.git import Store

USES = {
    "remote": lambda store, repo, word: store.remote(word),
    "fetch from": lambda store, repo, word: store.fetch(word, "0" * 40),
    "fetch": lambda store, repo, word: store.fetch(repo.url, word),
    "push": lambda store, repo, word: store.push(word, "main", repo.head, expected=None),
    "find": lambda store, repo, word: store.find(repo, word),
    "has": lambda store, repo, word: store.has(word),
    "diff": lambda store, repo, word: store.diff(word, repo.head),
    "with_patch": lambda store, repo, word: store.with_patch(word, b"", "a patch"),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_word_that_looks_like_an_option_has_no_effect(world, tmp_path, use):
    world.add("A")
    store, mark = Store(), tmp_path / "mark"
    repo = store.remote(str(world.path("A.jl")))
    store.fetch(repo.url, repo.head)
    options = [f"--{name}={mark}" for name in ("output", "index-output")]
    options += [f"--{name}-pack=touch {mark};:" for name in ("upload", "receive")]
    for option in options:
        with suppress(LockstepError):
            use(store, repo, option)
    assert not mark.exists()
