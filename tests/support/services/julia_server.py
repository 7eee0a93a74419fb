"""Julia's download servers on loopback. Each build is a script that only says its version."""

import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lockstep.host import paths
from lockstep.julia import toolchain

HOST = "https://julialang-s3.julialang.org"
# The folder, the end of the file's name, and what versions.json says of it.
PLATFORMS = [
    ("musl/x64", "musl-x86_64.tar.gz", "linux", "x86_64", "x86_64-linux-musl"),
    ("linux/x64", "linux-x86_64.tar.gz", "linux", "x86_64", "x86_64-linux-gnu"),
    ("linux/aarch64", "linux-aarch64.tar.gz", "linux", "aarch64", "aarch64-linux-gnu"),
    ("mac/x64", "mac64.tar.gz", "mac", "x86_64", "x86_64-apple-darwin14"),
    ("mac/aarch64", "macaarch64.tar.gz", "mac", "aarch64", "aarch64-apple-darwin14"),
    ("mac/aarch64", "macaarch64.dmg", "mac", "aarch64", "aarch64-apple-darwin14"),
]


@contextmanager
def serving(files, requests=None):
    """Serves a mapping of paths to bytes, as it is at each request. Gives the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = files.get(self.path)
            self.send_response(404 if data is None else 200)
            self.send_header("ETag", f'"{hashlib.md5(data or b"").hexdigest()}"')
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()

        def do_GET(self):
            if requests is not None:
                requests.append(self.path)
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def tarball(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def _build(version, triplet):
    julia = f"""#!/bin/sh
        [ "$1" = --version ] && echo julia version {version} || printf '{version}\\n%s' "$0"
    """
    return tarball({f"julia-{version}/bin/julia": julia, f"julia-{version}/triplet": triplet})


class JuliaServer:
    def __init__(self):
        self.files, self.requests, self._listing = {}, [], {}

    @property
    def tarballs_sent(self):
        return [each for each in self.requests if each.endswith(".tar.gz")]

    def release(self, *versions):
        for version in versions:
            series, listed = ".".join(version.split(".")[:2]), []
            for folder, ending, system, arch, triplet in PLATFORMS:
                path = f"/bin/{folder}/{series}/julia-{version}-{ending}"
                data = self.files[path] = _build(version, triplet) if ".tar" in ending else b"disk"
                about = {"os": system, "arch": arch, "triplet": triplet, "version": version}
                about |= {"kind": "archive", "extension": ending.partition(".")[2]}
                digest = hashlib.sha256(data).hexdigest()
                listed.append(about | {"url": HOST + path, "sha256": digest, "size": len(data)})
            self._listing[version] = {"stable": "-" not in version, "files": listed}
        self.files["/bin/versions.json"] = json.dumps(self._listing).encode()

    def nightly(self, version, series=""):
        for system, arch in [("linux", "x86_64"), ("linux", "aarch64"), ("macos", "aarch64")]:
            folder = f"/nightlies/bin/{system}/{arch}/{series}".rstrip("/")
            path = f"{folder}/julia-latest-{system}-{arch}.tar.gz"
            self.files[path] = _build(version, f"{arch}-{system}")


@pytest.fixture
def julia_server(isolated, monkeypatch):
    """On a machine that has no Julia."""
    (paths.cache() / "toolchains").unlink()
    which = toolchain.shutil.which
    hidden = ("julia", "juliaup")
    monkeypatch.setattr("shutil.which", lambda name: None if name in hidden else which(name))
    server = JuliaServer()
    with serving(server.files, server.requests) as address:
        monkeypatch.setenv("JULIAUP_SERVER", address)
        monkeypatch.setenv("JULIAUP_NIGHTLY_SERVER", f"{address}/nightlies/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
