"""Matching the kernels of two sides, and what a reviewer then reads."""

from lockstep.job.document import Result
from lockstep.job.kernels.document import Capture, CapturedKernel
from lockstep.judge.captured_kernels import compare_captures
from lockstep.judge.finding import Finding
from lockstep.reverse_ci.kernel_diffs import diff
from lockstep.reverse_ci.views import kernels as views


def kernel(name, digest, line=1, instructions=10, registers=8):
    return CapturedKernel(name, name, f"a.jl:{line}", "sm_90", digest, instructions, registers, 0)


def sides(before, after, left_out=0):
    captures = Capture(kernels=before), Capture(kernels=after, left_out=left_out)
    return [Result(job=f"{n}-0", status="finished", captured=c) for n, c in enumerate(captures)]


def test_kernels_of_one_signature_are_told_apart_by_code_and_then_by_place():
    before = [kernel("f", "a", 1), kernel("f", "b", 5), kernel("f", "c", 9), kernel("old", "d")]
    after = [kernel("f", "a", 2), kernel("f", "y", 9), kernel("f", "x", 5), kernel("added", "d")]
    comparison = compare_captures(*sides(before, after))
    assert comparison.counts == {"same": 1, "changed": 2, "new": 1, "gone": 1}
    pairs = [(old.digest, new.digest) for old, new in comparison.changed]
    assert pairs == [("b", "x"), ("c", "y")]


def test_a_kernel_that_the_other_side_had_no_room_for_is_not_gone():
    before = [kernel(name, name) for name in "abcd"]
    comparison = compare_captures(*sides(before, before[:2], left_out=2))
    expected = "Kernels: 2 same, 0 changed, 0 new, 0 gone; 2 more were not compared."
    assert views.summary(comparison) == expected


def test_a_comment_lists_the_largest_change_first_and_a_signature_stays_text():
    hostile = "f(|`<b>)"
    before = [kernel("slight", "a"), kernel(hostile, "b")]
    after = [kernel("slight", "x", instructions=11), kernel(hostile, "y", registers=40)]
    baseline, candidate = sides(before, after)
    finding = Finding("App.jl", "App", "gpu", "1.12", baseline=baseline, candidate=candidate)
    summary, table = views.comment(finding)
    assert "0 same, 2 changed" in summary
    first, second = (line for line in table.splitlines() if "sm_90" in line)
    assert ("8 → 40" in first, "10 → 11" in second) == (True, True)
    assert "``f(\\|`<b>)``" in first.replace(" ", "")


def test_a_diff_leaves_out_lines_that_were_only_renumbered():
    rest = "\n".join(f"{name} %r{{{n}}};" for n, name in enumerate("abcdefghij"))
    before, after = rest.format(*range(10)), "new %r0;\n" + rest.format(*range(1, 11))
    assert [line for line in diff(before, after).splitlines() if line[0] in "+-"] == ["+new %r0;"]
    assert diff("add %r1, %r2;", "add %r2, %r1;").endswith("-add %r1, %r2;\n+add %r2, %r1;")
