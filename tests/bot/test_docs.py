import re

import pytest

from lockstep.bot.commands import USAGE
from lockstep.bot.comment import MARKER
from tests.support.scenes import NEW, mid
from tests.support.workflows import ROOT

PAGE = (ROOT / "docs/how-to/bot.md").read_text()


def test_every_command_is_documented():
    assert [verb for verb in USAGE if f"| `/lockstep {verb}" not in PAGE] == []


@pytest.mark.slow
def test_the_comment_on_the_page_is_what_the_bot_writes(scene):
    scene.add_gpu_suites()
    scene.mid.commit(mid("new", "2"), branch="next")
    scene.app.commit({"test/runtests.jl": "@test App.Base1.old(1) == 2"})
    pull = scene.propose("2.0.0", NEW)
    scene.event(pull)
    answer = scene.answer(pull).removesuffix(MARKER).replace(pull.head_sha, "4f2a9c1")
    quoted = "\n".join(f"> {line}".rstrip() for line in answer.strip().split("\n"))
    assert quoted == re.search(r"(^>.*\n)+", PAGE, re.MULTILINE)[0].strip(), f"Paste:\n{quoted}"
