"""What the stand-ins for web services share: a loopback server, its log, its faults, its jobs."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from lockstep.job.document import Job, Result


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict = field(repr=False)
    data: bytes = field(repr=False)
    operation: str = ""  # such as "pulls/create", "git/push" or "git/read"
    is_write: bool = False
    status: int | None = None  # None where no reply was sent
    landed: bool = False  # the service did what was asked

    @property
    def json(self):
        return json.loads(self.data) if self.data else {}


@dataclass
class Response:
    status: int
    data: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, status, value, headers=None):
        kind = {"Content-Type": "application/json; charset=utf-8"}
        return cls(status, json.dumps(value).encode(), kind | (headers or {}))


class Refusal(Exception):
    def __init__(self, status, message, *details):
        self.message = message
        errors = {"errors": [{"code": "custom", "message": each} for each in details]}
        self.response = Response.of(status, {"message": message} | (errors if details else {}))


class Faults:
    """Trouble to come. Counting starts at each call; `reset` ends all of it."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.down = False  # every request gets a 503
        self.struck = None  # the write that `fail_write` hit
        self._countdown, self._operation, self._landed, self._stay_down = 0, None, False, False
        self._dice, self._rate = random.Random(), 0
        self._limited, self._limit_after, self._limit = 0, 0, {}

    def fail_write(self, nth=1, *, landed=False, stay_down=False, operation=None):
        """The nth write (of `operation`, if given) is lost, or lands and its reply is lost."""
        self.struck = None
        self._countdown, self._operation = nth, operation
        self._landed, self._stay_down = landed, stay_down

    def flaky(self, seed, rate=0.2):
        """That share of all requests gets a 502, half of them after taking effect."""
        self._dice, self._rate = random.Random(seed), rate

    def rate_limit(self, requests=1, *, after=0, seconds=0, status=429, primary=False):
        """Once `after` more API requests are served, so many are told to wait for `seconds`."""
        self._limited, self._limit_after = requests, after
        self._limit = {"seconds": seconds, "status": status, "primary": primary}

    def limit(self):
        self._limit_after -= 1
        if self._limit_after >= 0 or not self._limited:
            return None
        self._limited -= 1
        return self._limit

    def fate(self, request):
        """Whether the request takes effect, and what replaces the reply: a status, or "lost"."""
        if self.down:
            return False, 503
        if request.is_write and self._operation in (None, request.operation):
            self._countdown -= 1
            if self._countdown == 0:
                self.struck, self.down = request, self._stay_down
                # curl would quietly send a push again on a dead connection.
                return self._landed, 502 if request.operation == "git/push" else "lost"
        if self._dice.random() < self._rate:
            return self._dice.random() < 0.5, 502
        return True, None


class StandIn:
    """A subclass gives `classify(request)`, `answer(request)` and `limited(**limit)`."""

    def __init__(self, port=0):
        self.log = []  # every request, oldest first; clear it at will
        self.violations = []  # breaches of the API's description, and the stand-in's own errors
        self.faults = Faults()
        self.runs = []
        self.on_run = None  # called with each new run, in a thread; None holds runs
        self.lock = threading.RLock()
        self._threads = []
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.settle()
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations, "\n".join(self.violations)

    @property
    def requests(self):
        """The log without git's traffic."""
        return [each for each in self.log if not each.operation.startswith("git/")]

    @property
    def counted(self):
        """The requests that a rate limit counts."""
        return [each for each in self.requests if each.status != 304 and each.operation]

    @property
    def writes(self):
        """The writes that were sent, pushes included."""
        return [each for each in self.log if each.is_write]

    @property
    def held(self):
        return [run for run in self.runs if not run.outcome]

    def execute_jobs(self):
        """From now on, each job really runs as soon as it is dispatched."""
        self.on_run = Run.execute

    def settle(self):
        """Waits for the jobs that are running."""
        while self._threads:
            self._threads.pop().join()

    def start(self, run):
        self.runs.append(run)
        if self.on_run:
            thread = threading.Thread(target=self.on_run, args=[run])
            thread.start()
            self._threads.append(thread)

    def page(self, request, items):
        """The items that the request asks for, and the header that leads on."""
        size, number = (
            min(int(request.query.get("per_page", 30)), 100),
            int(request.query.get("page", 1)),
        )
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': number + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(items) > number * size else {}
        return items[(number - 1) * size : number * size], link

    def serve(self, request):
        with self.lock:
            self.classify(request)
            self.log.append(request)
            if not request.operation.startswith("git/") and (limit := self.faults.limit()):
                return self.limited(**limit)
            lands, trouble = self.faults.fate(request)
        response = self.answered(request) if lands else None
        if trouble:
            return None if trouble == "lost" else Response.of(trouble, {"message": "Server Error"})
        return response

    def answered(self, request):
        try:
            response = self.answer(request)
        except Refusal as refusal:
            return refusal.response
        except Exception:
            self.violations.append(f"{request}: {traceback.format_exc()}")
            return Response.of(400, {"message": "The stand-in could not serve this"})
        request.landed = response.status < 400
        return response


@dataclass(kw_only=True, eq=False)
class Run:
    """A dispatched job, held until it is executed or finished."""

    number: int
    url: str
    packed: str
    outcome: str | None = None  # "success", "failure" or "cancelled"
    files: dict = field(default_factory=dict)  # what it uploaded

    @property
    def job(self):
        return Job.unpack(self.packed)

    def finish(self, result=None, **fields):
        """Ends with a Result, with bytes in its place, or with a finished Result of `fields`."""
        result = result or Result(**{"job": self.job.id, "status": "finished"} | fields)
        data = result if isinstance(result, bytes) else result.model_dump_json().encode()
        self.end("success", {"result.json": data})

    def end(self, outcome, files=None):
        if not self.outcome:
            self.files, self.outcome = files or {}, outcome

    def execute(self):
        """Runs it through `lockstep job run`, with none of the dispatcher's tokens."""
        env = without_tokens() | {"LOCKSTEP_JOB": self.packed}
        options = ["--from-env", "LOCKSTEP_JOB", "--result", "result.json", "--log", "job.log"]
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "lockstep", "job", "run", *options]
            done = subprocess.run(command, cwd=folder, env=env)
            files = {
                path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()
            }
        self.end("failure" if done.returncode else "success", files)


def without_tokens():
    services = ("LOCKSTEP_", "GITHUB_", "GH_", "BUILDKITE")
    return {name: value for name, value in os.environ.items() if not name.startswith(services)}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # a client that was killed
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, self._body()
        )
        response = self.server.stand_in.serve(request)
        if response is None:
            self.close_connection = True
            return
        request.status = response.status
        self.send_response(response.status)
        for name, value in (response.headers | {"Content-Length": len(response.data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.data)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def log_message(self, *args):
        pass
