"""Old jobs leave the journal's newest tree, and are read as before."""

import json
import subprocess
import sys

import pytest

from lockstep.errors import Unavailable
from lockstep.forge.git import Store
from lockstep.job.document import Result
from lockstep.journal import archive
from lockstep.journal.jobs import Claim, Dispatch, Overdue, Recorded, Withdrawal
from lockstep.journal.journal import Journal
from lockstep.journal.rollouts import Approval
from tests.support.first_release import unpack_first_release
from tests.support.world import git

BRANCH, KINDS = "journal", (Claim, Dispatch, Overdue, Recorded, Withdrawal, Approval)


def claim(number):
    return Claim(time=number, job=f"job{number}-0", by="a sync", runner="gpu")


def recorded(number):
    job = f"job{number}-0"
    return Recorded(time=number, job=job, result=Result(job=job, status="finished", tests=number))


def ran(number):
    return claim(number), Dispatch(time=number, job=f"job{number}-0", handle="7"), recorded(number)


class Shared:
    """A journal in which job 0 still runs, and jobs 1 to 9 have ended."""

    def __init__(self, folder):
        self.folder, self.path, self._caches = folder, folder / "control", 0
        self.entries = [claim(0), Approval(time=0, commit="abc", by="a maintainer")]
        self.entries += [entry for number in range(1, 10) for entry in ran(number)]
        files = {
            f"{each.folder}/{'/'.join(each.key)}.json": each.model_dump_json().encode()
            for each in self.entries
        }
        store = Store(self.path)
        commit = store.commit(store.with_files(None, files | {"FORMAT": b"1\n"}), "A journal")
        store.git("update-ref", f"refs/heads/{BRANCH}", commit)

    def open(self):
        """With an empty cache."""
        self._caches += 1
        self.cache = self.folder / f"cache{self._caches}"
        return Journal(Store(self.cache), str(self.path), BRANCH)

    def add(self, journal, *entries):
        assert all(map(journal.add, entries))
        self.entries += entries

    def fetched_commits(self):
        return int(git(self.cache / "journals", "rev-list", "--all", "--count"))

    def newest(self):
        return git(self.path, "ls-tree", "-r", "--name-only", BRANCH).split()

    def is_whole(self, journal):
        found = [entry for kind in KINDS for entry in journal.all(kind)]
        is_listed = sorted(found, key=repr) == sorted(self.entries, key=repr)
        return is_listed and all(journal.get(type(e), *e.key) == e for e in self.entries)


@pytest.fixture
def shared(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "VOLUME", 6)
    return Shared(tmp_path)


def test_every_entry_is_read_as_before(shared, caplog):
    reader, writer = shared.open(), shared.open()
    assert shared.is_whole(reader) and "results/job1-0.json" in shared.newest()
    shared.add(writer, *(entry for number in range(10, 14) for entry in ran(number)))
    assert "results/job1-0.json" not in shared.newest()
    assert sum(path.startswith(archive.OF_JOBS) for path in shared.newest()) <= 2 * 6 + 4
    assert caplog.text.count("Upgrade each older lockstep") == 1
    reader.refresh()
    assert all(shared.is_whole(each) for each in (reader, writer, shared.open()))
    git(shared.path, "gc", "--quiet", "--prune=now")
    git(shared.path, "fsck", "--strict")
    assert shared.is_whole(shared.open())


def test_only_what_is_asked_about_is_fetched(shared):
    shared.add(shared.open(), claim(10))
    journal = shared.open()
    assert journal.get(Recorded, "job9-0") and not journal.has(Recorded, "job10-0")
    assert [each.time for each in journal.recent(Claim)] == [0, 8, 9, 10]
    assert shared.fetched_commits() == 1
    assert journal.all(Claim, "job1-0") == [claim(1)] and not journal.has(Withdrawal, "job1-0")
    assert shared.fetched_commits() == 2


def test_an_archived_key_is_still_taken(shared):
    behind = shared.open()
    shared.add(shared.open(), *(entry for number in range(10, 15) for entry in ran(number)))
    assert "claims/job10-0/0.json" not in shared.newest()
    assert not behind.add(claim(10)) and not shared.open().add(recorded(1))


def test_an_archived_job_can_be_set_aside(shared):
    journal = shared.open()
    shared.add(journal, claim(10), Withdrawal(time=10, job="job1-0"))
    shared.add(journal, *(entry for number in range(11, 17) for entry in ran(number)))
    assert "withdrawals/job1-0.json" not in shared.newest() and shared.is_whole(shared.open())


def test_a_volume_that_is_lost_is_not_an_empty_one(shared):
    shared.add(shared.open(), claim(10))
    store = Store(shared.path)
    store.git("update-ref", f"refs/heads/{BRANCH}", store.commit(store.tree(BRANCH), "Squashed"))
    git(shared.path, "gc", "--quiet", "--prune=now")
    with pytest.raises(Unavailable, match="history"):
        shared.open().has(Withdrawal, "job1-0")


FIRST_RELEASE = """
import json, sys
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.rollout.runs import Claim
from lockstep.rollout.journal import Journal
try:
    journal = Journal(Store(), *sys.argv[1:])
    journal.add(Claim(time=20, job="job20-0", by="a sync", runner="gpu"))
    print(json.dumps([each.time for each in journal.all(Claim)]))
except BadInput as error:
    print(json.dumps(error.remedy))
"""


def test_the_first_release_shares_a_journal_until_it_has_an_archive(shared, tmp_path, monkeypatch):
    if not unpack_first_release(tmp_path / "old"):
        pytest.skip("this checkout lacks the commit of lockstep 0.1.0")

    def older():
        command = [sys.executable, "-c", FIRST_RELEASE, shared.path, BRANCH]
        return json.loads(subprocess.check_output(command, cwd=tmp_path / "old"))

    with monkeypatch.context() as patch:
        patch.setattr(archive, "VOLUME", 100)
        shared.add(shared.open(), claim(10))
    assert older() == [*range(11), 20]
    shared.entries.append(claim(20))
    shared.add(shared.open(), claim(11))
    before = git(shared.path, "rev-parse", BRANCH)
    assert older() == "Upgrade lockstep."
    assert git(shared.path, "rev-parse", BRANCH) == before and shared.is_whole(shared.open())
