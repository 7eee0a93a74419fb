"""Line coverage in LCOV's format, which Codecov and Coveralls take."""

from collections.abc import Mapping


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
