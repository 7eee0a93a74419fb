"""What a released lockstep stored opens whole in this one. Add samples; never edit them."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest
import yaml

import lockstep.journal
from lockstep.ecosystem.manifest import read_manifest
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.job.document import Job, Result
from lockstep.journal.journal import Entry, Journal

HERE = Path(__file__).parent


def kinds(base=Entry):
    for module in pkgutil.iter_modules(lockstep.journal.__path__):
        import_module(f"lockstep.journal.{module.name}")
    for kind in base.__subclasses__():
        yield from [kind] * ("folder" in vars(kind))
        yield from kinds(kind)


def holds(read, stored):
    """Whether all that was stored is still there. Later formats may add to it."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def journal_of(folder, files):
    store = Store(folder)
    commit = store.commit(store.with_files(None, files), "A journal")
    store.git("update-ref", "refs/heads/journal", commit)
    return Journal(Store(), str(folder), "journal")


def test_a_journal_of_format_1(tmp_path):
    stored = json.loads((HERE / "journal-1.json").read_text())
    files = {path: json.dumps(entry).encode() for path, entry in stored.items()}
    journal = journal_of(tmp_path, files | {"FORMAT": b"1\n"})
    assert {path.split("/")[0] for path in stored} == {kind.folder for kind in kinds()}
    for kind in kinds():
        (entry,) = journal.all(kind)
        (written,) = (each for path, each in stored.items() if path.split("/")[0] == kind.folder)
        assert holds(entry.model_dump(mode="json"), written), kind
        assert journal.get(kind, *entry.key) == entry


def test_a_journal_of_a_later_format_is_refused(tmp_path):
    with pytest.raises(BadInput, match="Upgrade lockstep"):
        journal_of(tmp_path, {"FORMAT": b"2\n"})


def test_a_manifest_of_format_1():
    path = HERE / "manifest-1.yaml"
    manifest, stored = read_manifest(path), yaml.safe_load(path.read_text())
    read = manifest.model_dump(mode="json", by_alias=True)
    assert holds(
        read["repos"]["Backend.jl"]["suites"],
        stored["repos"]["Backend.jl"]["suites"] | {"gpu": {"timeout": 1200}},
    )
    assert all(
        holds(read[key], stored[key]) for key in ("control", "external", "migrations", "probes")
    )
    assert manifest.repos["Backend.jl"].registers and manifest.watch.cool_down == 3600


@pytest.mark.parametrize("kind", [Job, Result])
def test_a_job_and_a_result_of_format_1(kind):
    text = (HERE / f"{kind.__name__.lower()}-1.json").read_text()
    assert holds(kind.model_validate_json(text).model_dump(mode="json"), json.loads(text))
