import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lockstep.errors import BadInput, Unavailable
from lockstep.host import paths
from lockstep.julia.registry import download
from lockstep.julia.registry.registries import Registries
from tests.support.registries import releases, write_registry
from tests.support.world import git


class PkgServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.pages.get(self.path)
        self.send_response(503 if body is None else 200)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    def publish(version, damage=lambda data: data):
        folder = write_registry(tmp_path / "served", releases({f"Core {version}": {}}), "General")
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tarball:
            tarball.add(folder, ".")
        path = f"/registry/{download.GENERAL_UUID}/{version:040}"
        server.pages = {"/registries": f"{path}\n".encode(), path: damage(data.getvalue())}

    with HTTPServer(("127.0.0.1", 0), PkgServer) as server:
        server.asked, server.publish = [], publish
        publish(1)
        monkeypatch.setenv("JULIA_PKG_SERVER", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def latest(locations=None, **options):
    return Registries.open(locations, **options).find("Core").latest.version.major


def test_general_is_downloaded_once_and_refreshed_when_it_has_changed(server, monkeypatch):
    assert (latest(), Registries.open(None).locations, len(server.asked)) == (1, ("General",), 2)
    assert (latest(refresh=True), server.asked[2:]) == (1, ["/registries"])
    server.publish(2)
    assert (latest(), latest(["General"], refresh=True)) == (1, 2)
    server.publish(3)
    monkeypatch.setattr(download, "FRESH_SECONDS", 0)
    assert latest() == 3


def test_an_outage_gives_the_old_copy_unless_the_newest_was_asked_for(server, monkeypatch, caplog):
    latest()
    server.pages = {}
    monkeypatch.setattr(download, "FRESH_SECONDS", 0)
    assert latest() == 1
    assert "Using the copy of" in caplog.text
    with pytest.raises(Unavailable, match="answered 503"):
        latest(refresh=True)


def test_a_bad_download_does_not_replace_a_good_one(server, monkeypatch):
    latest()
    server.publish(2, lambda data: data[:-40])
    with pytest.raises(Unavailable, match="sent is not a whole"):
        latest(refresh=True)
    server.publish(3)
    monkeypatch.setattr(download, "DOWNLOAD_BYTES", 100)
    with pytest.raises(Unavailable, match="limit"):
        latest(refresh=True)
    assert latest() == 1


def test_a_damaged_copy_is_downloaded_again(server):
    latest()
    next(paths.cache().rglob("*.tar.gz")).write_bytes(b"damaged")
    assert latest() == 1


def test_git_supplies_a_url_and_general_where_there_is_no_server(tmp_path, monkeypatch):
    def register(version):
        write_registry(tmp_path, releases({f"Core {version}": {}}))
        git(tmp_path, "add", "--all")
        git(tmp_path, "commit", "-m", "Register")

    git(tmp_path, "init", "-b", "main")
    monkeypatch.setattr(download, "GENERAL_URL", url := tmp_path.as_uri())
    register(1)
    assert (latest(), Registries.open([url]).locations) == (1, (url,))
    register(2)
    assert latest([url]) == 2
    with pytest.raises(Unavailable, match="could not be fetched"):
        latest([f"{url}/absent"])


def test_a_url_with_a_credential_is_refused_without_showing_it(server):
    with pytest.raises(BadInput, match="credential") as refusal:
        latest([f"http://me:secret@127.0.0.1:{server.server_port}/registry.git"])
    assert "secret" not in str(refusal.value)
    assert not server.asked
