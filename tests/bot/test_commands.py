import pytest

from lockstep.bot import comment
from lockstep.bot.commands import Command, commands_in

SHA = "ab" * 20


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("/lockstep test", [("test",)]),
        ("\ufeff  /LockStep \u00a0 TEST  \r\n", [("test",)]),
        ("Thanks!\r\n/lockstep retry.\r\n\r\n/lockstep: open", [("retry",), ("open",)]),
        ("/lockstep test Mid.jl, `App`", [("test", ("Mid.jl", "App"))]),
        (f"/lockstep test Mid {SHA.upper()}", [("test", ("Mid",), SHA)]),
        (f"/lockstep test {SHA[:7]}", [("test", (SHA[:7],))]),
        (
            "/lockstep pair <https://a.test/b_c/d_e/pull/1>",
            [("pair", ("https://a.test/b_c/d_e/pull/1",))],
        ),
        ("/lockstep", [("help",)]),
        ("> they said\n\n/lockstep test", [("test",)]),
        ("```\ncode\n```\n/lockstep test", [("test",)]),
        ("/lockstep help\n" * 50, [("help",)] * 10),
    ],
)
def test_commands_as_people_type_them(text, commands):
    assert commands_in(text) == [Command(*each) for each in commands]


@pytest.mark.parametrize(
    "text",
    [
        "> /lockstep test",
        "> they said\n/lockstep test",
        "`/lockstep test`",
        "`a\n/lockstep test\nb`",
        "```sh\n/lockstep test\n```",
        "````\n```\n/lockstep test\n````",
        "~~~\r\n/lockstep test",
        "Try:\n\n    /lockstep test",
        "- /lockstep test",
        '"/lockstep test"',
        "<!--\n\n/lockstep test\n\n-->",
        "<pre>\n\n/lockstep test\n</pre>",
        "<blockquote>\n\n/lockstep test\n\n</blockquote>",
        "<code>/lockstep test</code>",
        "~~/lockstep test~~",
        "Do not say /lockstep test",
        "/locksteps test",
    ],
)
def test_quotes_code_and_prose_hold_no_command(text):
    assert commands_in(text) == []


def test_a_quoted_answer_is_not_marked():
    assert comment.is_marked(f"Passes\r\n\r\n{comment.MARKER}\r\n")
    assert not comment.is_marked(f"> Passes\n>\n> {comment.MARKER}")
