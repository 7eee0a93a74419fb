from xml.etree.ElementTree import fromstring

from lockstep.job.document import Failure, Result
from lockstep.job.export import junit, lcov


def test_lcov_lists_each_line_and_the_totals():
    assert lcov({"src/Ä b.jl": {7: 0, 2: 5}}) == (
        "SF:src/Ä b.jl\nDA:2,5\nDA:7,0\nLH:1\nLF:2\nend_of_record\n"
    )


def test_junit_keeps_text_as_text_and_shows_a_run_that_did_not_end():
    failure = Failure(testset=("<a>", "b"), expression='x < "&"', message="\x00]]>\nmore")
    red = Result(job="a-0", status="finished", exit_code=1, tests=3, failures=(failure,))
    root = fromstring(junit([("App", red), ("Lost", Result.infra("b-0", "It vanished."))]))
    assert root.attrib == {"tests": "3", "failures": "1", "errors": "1"}
    assert [case.get("name") for case in root[0]] == ['<a> > b > x < "&"', "passing tests"]
    assert root.find(".//failure").text == "\ufffd]]>\nmore"
    assert root[1].find(".//error").attrib == {"type": "infra", "message": "It vanished."}
