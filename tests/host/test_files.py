"""A write that cannot finish loses nothing."""

import os
from concurrent.futures import ThreadPoolExecutor

from lockstep.host import files
from tests.limits.accidents import full_disk, struck
from tests.support.world import write


def test_a_full_disk_is_named_and_leaves_every_old_file_and_no_draft(tmp_path):
    write(tmp_path, old := {"a": "old", "b": "old"})
    new = {tmp_path / "a": "fits", tmp_path / "b": "x" * 100}
    done, _ = struck(lambda: files.write_all(new), full_disk, 0)
    assert f"File too large: '{tmp_path / 'b'}'" in done.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == old


def test_writers_of_one_file_do_not_mix(tmp_path):
    def write_and_read(letter):
        files.write(tmp_path / "a", letter * 100_000)
        text = (tmp_path / "a").read_text()
        return len(set(text)), len(text)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, "abcd" * 25)) == {(1, 100_000)}
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]


def test_a_link_stays_a_link_and_a_file_keeps_its_mode(tmp_path):
    (tmp_path / "a").touch(0o500)
    (tmp_path / "link").symlink_to("a")
    files.write(tmp_path / "link", "new")
    assert ((tmp_path / "a").read_text(), (tmp_path / "a").stat().st_mode & 0o777) == ("new", 0o500)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write(pipe, "through")
        assert reader.read() == b"through"
