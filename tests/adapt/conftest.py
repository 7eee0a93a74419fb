import os

import pytest

from lockstep import Version
from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.mining.apply import by_mining
from lockstep.adapt.rules.apply import by_deprecations
from lockstep.adapt.uses import uses_of_changes
from lockstep.forge.git import Store
from lockstep.julia.toolchain import find_julia
from tests.support.world import uuid_of


class Trees:
    """Makes and reads trees in a store."""

    def __init__(self):
        self.store = Store()

    def make(self, files, onto=None):
        encoded = {p: text.encode() if isinstance(text, str) else text for p, text in files.items()}
        return self.store.with_files(onto, encoded)

    def read(self, tree):
        found = self.store.read(tree, self.store.listing(tree))
        return {path: data.decode() for path, data in found.items()}

    def crossing(self, old, new, *, rules=None, versions=("1.0.0", "2.0.0"), files=None):
        """Of a package Up, whose module holds `old` and then `new`."""

        def tree(code, more):
            return code and self.make({"src/Up.jl": f"module Up\n{code}\nend\n", **more})

        held = ({"version": "2.0", "rules": rules},) if rules else ()
        before, after = (each and Version.parse(each) for each in versions)
        trees = tree(old, {}), tree(new, files or {})
        return Crossing("Up", uuid_of("Up"), before, after, *trees, migrations=held)

    def check(self, cases, files=None):
        """Each case: the upstream before and after, a line before and after, and what is listed."""
        old, new = ("\n".join(each[side] for each in cases.values()) for side in (0, 1))
        crossing = self.crossing(old, new, files=files)
        tree = self.make({f"{name}.jl": f"using Up\n{each[2]}" for name, each in cases.items()})
        found = by_mining(self.store, tree, [crossing]) or by_deprecations(
            self.store, tree, [crossing]
        )
        tree, edits = (found.tree, found.citations) if found else (tree, ())
        uses = uses_of_changes(self.store, {"": tree}, [crossing], edits)[""]
        code = self.read(tree)
        assert {
            name: (
                code[f"{name}.jl"].removeprefix("using Up\n"),
                [use.change.partition(",")[0] for use in uses if use.path == f"{name}.jl"],
            )
            for name in cases
        } == {name: (each[3] or each[2], each[4]) for name, each in cases.items()}


@pytest.fixture
def trees():
    return Trees()


@pytest.fixture(params=["1.10", "1.12"])
def each_julia(request, monkeypatch):
    """Their parsers make different trees."""
    folder = find_julia(request.param).executable.parent
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def no_julia(monkeypatch):
    monkeypatch.setattr(
        "lockstep.adapt.syntax.tree.find_julia", lambda _: pytest.fail("Julia started")
    )
