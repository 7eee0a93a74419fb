"""Results as JUnit XML."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lockstep.english import count
from lockstep.job.document import Result

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(results: Sequence[tuple[str, Result]]) -> str:
    """A suite for each named result.

    Julia counts the tests that pass and does not keep them, so they make one case together.
    """
    root = Element("testsuites")
    root.extend(_suite(name, result) for name, result in results)
    for element in (root, *root):
        for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    xml = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'


def _suite(name: str, result: Result) -> Element:
    suite = Element("testsuite", name=name, time=f"{result.seconds:.3f}")
    for failure in result.failures:
        title = " > ".join([*failure.testset, failure.expression])
        case = SubElement(suite, "testcase", classname=name, name=title)
        said = SubElement(case, "failure", message=failure.message.partition("\n")[0])
        said.text = f"{failure.message}\n{failure.location}".strip()
    if (passed := result.tests - len(result.failures)) > 0:
        case = SubElement(suite, "testcase", classname=name, name="passing tests")
        SubElement(case, "system-out").text = f"{count(passed, 'test')} passed."
    explained = result.status == "finished" and result.itemised and result.failures
    if not (result.is_clean or explained):
        case = SubElement(suite, "testcase", classname=name, name="the suite runs to its end")
        message = result.error.partition("\n")[0]
        SubElement(case, "error", type=result.status, message=message).text = result.error
    return suite


def lcov(coverage: Mapping[str, Mapping[int, int]]) -> str:
    """`coverage` gives the hits of each line of each file."""
    lines = []
    for path, hits in sorted(coverage.items()):
        if not path.isprintable():  # the format has no way to quote a name
            continue
        lines.append(f"SF:{path}")
        lines += [f"DA:{line},{count}" for line, count in sorted(hits.items())]
        lines += [f"LH:{sum(count > 0 for count in hits.values())}", f"LF:{len(hits)}"]
        lines.append("end_of_record")
    return "".join(f"{line}\n" for line in lines)
