"""Every parser that lockstep wrote itself, with samples to mutate and words to put into them.

A check may raise its target's `refusal`. Any other exception is a fault.
"""

import functools
import io
import json
import math
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lockstep import Compat, Version, __version__, yamlfile
from lockstep.adapt import migrations
from lockstep.adapt.api.deprecations import new_deprecations
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.api.types import Types
from lockstep.adapt.rules.patterns import compile_rule
from lockstep.adapt.rules.rewrite import Rewrite
from lockstep.adapt.syntax.code import Code
from lockstep.adapt.syntax.layout import splice
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.tree import Parser
from lockstep.bot import commands
from lockstep.ecosystem import bump
from lockstep.ecosystem.manifest import Manifest
from lockstep.errors import BadInput, LockstepError, Unavailable
from lockstep.forge import address
from lockstep.host import files
from lockstep.job.benchmarks import formats, units
from lockstep.job.document import Job, Result
from lockstep.job.events import Events
from lockstep.journal.journal import read_entry
from lockstep.julia import bounds
from lockstep.julia.editing import with_compat
from lockstep.julia.pins import Pin, with_pins
from lockstep.julia.project import parse_project
from lockstep.julia.registry import contents
from lockstep.julia.registry.package import FILE_NAMES, parse_package
from tests.formats.test_formats import HERE as FORMATS
from tests.formats.test_formats import kinds
from tests.support.world import project, uuid_of


class Target(NamedTuple):
    check: Callable[[bytes], None]
    samples: list[bytes]
    words: list[bytes]
    refusal: type[Exception] | tuple[()]
    needs_julia: bool

    def run(self, data):
        """Whether the input was accepted."""
        try:
            self.check(data)
        except self.refusal:
            return False
        return True


TARGETS: dict[str, Target] = {}


def target(samples: Sequence[str | bytes], words, refusal=BadInput, *, needs_julia=False):
    def encoded(texts):
        return [each.encode() if isinstance(each, str) else each for each in texts]

    def register(check):
        own = encoded([*words.split(), " ", "\n"])
        TARGETS[check.__name__] = Target(check, encoded(samples), own, refusal, needs_julia)
        return check

    return register


def text(data):
    return data.decode(errors="replace")


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="lockstep-")


def as_file(data):
    path = Path(_scratch().name, "input")
    path.write_bytes(data)
    return path


NUMBERS = "0 1 9 . - + v * 4294967295 4294967296 0x ²"
JSON = r'[ ] { } , : " \ \ud800 \u0000 null true 0 -1 1e999 NaN [] {} "a":'
TOML = r'''[ ] { } , . a. = " ' """ # \ nan A [sources] [extras] sources={} sources.B.path="b"'''
YAML = (
    r"""[ ] { } , : - ? " ' # | > &a *a <<: ~ 0 9 ../ \0 \ud800 \UFFFFFFFF """
    "!!bool !!int !!float !!set !!binary !!timestamp !!omap"
)
JULIA = "( ) , ; = . ... $ $x $xs... @ :: f g Up. k=$v do end where [ ] { } -> + ' \" :"


@target(["1.2.3", "v0.10-rc1.2+build.7", "1-", "1+"], f"{NUMBERS} a a.", ValueError)
def version(data):
    parsed = Version.parse(text(data))
    assert str(Version.parse(str(parsed))) == str(parsed)
    assert parsed in Compat.exactly(parsed)


@target(["1.2, ~0.3.1, =2.0.1", "0.1 - 2, <3.1, ≥ 5"], f"{NUMBERS} , ,1 ^ ~ = < >=", ValueError)
def compat(data):
    entry = text(data)
    old = Compat.parse(entry)
    try:
        assert Compat.parse(str(old)) == old
        for new in (Version(0, 0, 3), Version(0, 4), Version(2, 1, 1), Version(7)):
            widened = Compat.parse(bounds.widen(entry, new))
            assert widened & old == old
            for edited in (widened, Compat.parse(bounds.raise_floor(entry, new))):
                assert (new in edited) != bounds.is_below_floor(new, old)
            Compat.parse(bounds.cap(entry, new))
    except ValueError as error:
        raise AssertionError("lockstep wrote an entry that it cannot read") from error


@target(["1.3.4-1", "0.2 - *", "*"], NUMBERS, ValueError)
def registry_range(data):
    assert all(min(low) >= 0 for low, _ in Compat.from_registry(text(data)).ranges)


PACKAGE = [
    'repo = "r"\nsubdir = "a"',
    f'["1.0.0"]\ngit-tree-sha1 = "{"a" * 40}"\nyanked = true',
    f'[1]\nB = "{uuid_of("B")}"',
    '["0-1"]\nB = ["1", "3-4"]\njulia = "1"',
    f'["*"]\nC = "{uuid_of("C")}"',
    '[1]\nC = "2"',
]


@target(["\f".join(PACKAGE)], f"{TOML} {NUMBERS}", ValueError)
def registry_package(data):
    package = parse_package("A", "0", dict(zip(FILE_NAMES, data.split(b"\f"), strict=False)))
    assert all(release.tree.isalnum() for release in package.releases)


def tarball(format, mode="w"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode, format=format) as archive:
        for name in ("Registry.toml", f"{'long/' * 21}Package.toml"):
            member = tarfile.TarInfo(name)
            member.size = 1
            archive.addfile(member, io.BytesIO(b"#"))
    data = packed.getvalue()
    # The padding at the end, and gzip's time, would only waste and vary the mutations.
    return data[:4096] if mode == "w" else data[:4] + bytes(4) + data[8:]


@target(
    [
        *map(tarball, (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)),
        tarball(tarfile.PAX_FORMAT, "w:gz"),
    ],
    "\0 0 7 - L x ustar path= ../ / .toml",
)
def registry_tarball(data):
    assert "Registry.toml" in contents.read(as_file(data))


PROJECTS = [
    project("P", deps={"A": "1", "B": "0.2"}, weak={"C": "1"}, extras={"Test": None}, julia="1"),
    f"\ufeff# A = '1'\r\ndeps.A = '{uuid_of('A')}'\r\ncompat = {{ 'A' = '''1''' }}\r\nx = 1.5\r\n",
    project(deps={"A": "1"}, weak={"C": None}, sources={"B": {"path": "b"}}),
]


def toml(data):
    return tomllib.loads(data.decode("utf-8-sig"), parse_float=str)


@target(PROJECTS, f'{TOML} #A="1" A="')
def project_bounds(data):
    if "A" not in parse_project(data, "Project.toml").compat:
        return
    edited, wanted = with_compat(data, {"A": "7.7, 8"}), toml(data)
    wanted["compat"]["A"] = "7.7, 8"
    assert toml(edited) == wanted
    starts = (at for at in range(len(edited)) if edited.startswith(b"7.7, 8", at))
    assert any(data.startswith(edited[:at]) and data.endswith(edited[at + 6 :]) for at in starts)


@target(PROJECTS, TOML)
def project_pins(data):
    before, wanted = parse_project(data, "Project.toml"), toml(data)
    pins = [Pin(name, uuid_of(name), "https://git.test/a", "next") for name in "AC"]
    for pin in pins:
        if before.listed.get(pin.name) == pin.uuid and pin.name not in before.sources:
            wanted.setdefault("sources", {})[pin.name] = pin.entry
            if pin.name in before.weakdeps:
                wanted.setdefault("extras", {}).setdefault(pin.name, pin.uuid)
    assert toml(with_pins(data, before, pins)) == wanted


@target(
    [
        (FORMATS / "manifest-1.yaml").read_bytes(),
        "name: &a x\nrepos:\n  A: {url: *a, suites: {s: {timeout: 1m, preferences: {P: {k: v}}}}}",
        "registries: [a]\njulia: [b/c]\nmigrations: {A: [m.yaml, {version: 1}]}\ncontrol: c",
    ],
    YAML,
)
def manifest(data):
    read = yamlfile.parse(files.decode(data, "m"), Manifest, "m")
    # What a manifest holds goes into jobs and the journal.
    json.dumps(read.model_dump(), ensure_ascii=False, allow_nan=False).encode()
    read.anchored(Path(_scratch().name))


@target(
    ["version: 2.0\nrules:\n- rename: {from: a, to: b}\n  paths: [src/]\n- drop: c($x)"],
    f"{YAML} rewrite:",
)
def migration_file(data):
    for rule in migrations._parse(files.decode(data, "m"), "m").rules:
        assert rule.pattern.encode()


@functools.cache
def parser():
    return Parser()


def upstream(code):
    return Code(parser(), {"src/Up.jl": b"module Up\nexport f, g, T, @m\n%b\nend\n" % code})


DEPENDENT = b"""using Up
f(1); f(1, 2; k=3); Up.f(xs...); f.(a, b); f(a, k=1,); f(); f(; k); -f(a + b)[1]
f(1) do x; g(x) end
Up.f(x::Int, y; k=1) = T{Int}(x)
@m a b
@m(f(a), g)
"""


def rewrite(entries, old, new):
    rules = [compile_rule(parser(), entry, ("Up",), "r") for entry in entries]
    code = Code(parser(), {"a.jl": DEPENDENT})
    presumed = {rule.full(rule.names[0]) for rule in rules}
    names = Names(code, old), Names(code, new)
    edits = Rewrite(code, rules, *names, Types(code, new, old), presumed).edits()
    splice(DEPENDENT, edits.get("a.jl", []))


@target(
    [
        *("f($x, $y; k=$v)\fg($y, $x; j=$v)", "f($xs...; $ks...)\fg(1, $xs...; $ks...)"),
        *("f($x)\f$x + 1", "@m $x $y\fg([$x $y])", "T{$x}\fg", "f\fg", "f($x)"),
    ],
    JULIA,
    needs_julia=True,
)
def rule(data):
    old, _, new = text(data).partition("\f")
    if old:
        entry = {"rewrite": {"from": old, "to": new}} if new else {"drop": old}
        code = upstream(b"f() = 1\ng() = 1\nstruct T end\nmacro m() end")
        rewrite([migrations.RuleEntry.model_validate(entry)], code, code)


@target(
    [
        "@deprecate f(x::T, ys...; k) where {T} g(ys..., x; k)",
        "Base.@deprecate_binding f g\n@deprecate T(::Int) g(1) false",
    ],
    JULIA,
    needs_julia=True,
)
def deprecation(data):
    old, new = upstream(b"f() = 1\nstruct T end"), upstream(f"g() = 1\n{text(data)}".encode())
    found = new_deprecations(Surface("Up", old), Surface("Up", new))
    rewrite([rule for each in found for rule in each.rules], old, new)


ROW = {"name": "a", "value": 1.5, "unit": "ms", "range": "± 2%", "extra": 'params={"evals":1}'}
TRIAL = ["Trial", {"times": [1, 2], "params": ["Parameters", {"evals": 1}]}]
HISTORY = {"entries": {"s": [{"commit": {"id": "c"}, "tool": "julia", "benches": [ROW]}]}}


@target(
    [
        json.dumps([ROW]),
        json.dumps([{}, [["BenchmarkGroup", {"data": {"a": TRIAL}}]]]),
        f"window.BENCHMARK_DATA = {json.dumps(HISTORY)};",
    ],
    f"{JSON} \N{COMBINING ACUTE ACCENT}\N{COMBINING DOT BELOW}",
)
def benchmarks(data):
    for row in formats.latest(formats.read(as_file(data))).values():
        assert row.name.isprintable()
        assert math.isfinite(row.value + (row.spread or 0))


@target(["ns/op", "GiB per second", "MFLOPs"], "/ per s \N{MICRO SIGN} Ki B bytes op", ())
def unit(data):
    name = text(data)
    assert units.factor(name, name) == 1
    assert (factor := units.factor(name, "ms")) is None or (factor > 0 and not units.is_rate(name))


def event(*fields):
    return "".join(f"{field.encode().hex()} " for field in fields) + "\n"


@target([event("observing", "suite") + event("passes", "12")], "1b5b 30 2d ff 3", Unavailable)
def events(data):
    told = Events(as_file(data))
    assert isinstance(told.number("passes"), int)
    assert told.role is None or isinstance(told.role, str)


@target(
    ["Thanks!\n/lockstep test A.jl, `B`\n\n> /lockstep cancel\n\n<pre>\n/lockstep open</pre>"],
    "/lockstep > ` ``` <code> </code> [ ]( ![ * _ < <!-- & \\ - , .",
    (),
)
def slash_commands(data):
    found = commands.commands_in(text(data))
    assert len(found) <= commands.COMMANDS_IN_A_COMMENT
    assert all(command.verb for command in found)


PLACES = ["https://u:p@git.test/a/b.git/", "git@git.test:a/b", "file:///a%20b", "~/a/../b"]
PULL = "https://git.test/a/b/pull/12/files"
URL = "/ : :// @ # ? [ ] ~ % %00 \0 . .git - 9 ssh://"


@target([*PLACES, PULL], URL)
def location(data):
    address.pull_address(text(data))
    assert not address.locate(text(data), Path(_scratch().name)).startswith("-")


@target(["A.jl@1.2.3", *(f"A={place}#main" for place in PLACES), PULL], f"{URL} = .jl a")
def bump_argument(data):
    spec = bump.absolute_spec(text(data))
    assert bump.released_name(spec) == bump.released_name(text(data))


KINDS = {kind.folder: kind for kind in kinds()}
JOURNAL = json.loads((FORMATS / "journal-1.json").read_text())


@target([f"{path.split('/')[0]}\f{json.dumps(each)}" for path, each in JOURNAL.items()], JSON)
def journal_entry(data):
    folder, _, line = data.partition(b"\f")
    if kind := KINDS.get(text(folder)):
        entry = read_entry(kind, line, "e", "b")
        assert read_entry(kind, entry.model_dump_json().encode(), "e", "b").key == entry.key


A_JOB = (FORMATS / "job-1.json").read_text().replace('"0.1.0"', f'"{__version__}"', 1).encode()


@target([A_JOB], JSON, LockstepError)
def job(data):
    read = Job.read(data, "j")
    assert Job.unpack(read.packed()).id == read.id


RESULT = (FORMATS / "result-1.json").read_bytes()
RESULT_OF = json.loads(RESULT)["job"]


@target([RESULT], JSON, ())
def result(data):
    read = Result.read(data, RESULT_OF)
    # It is stored as it was accepted, and has to open again.
    assert Result.read(read.model_dump_json().encode(), RESULT_OF).status == read.status
