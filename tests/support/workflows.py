"""Running the shipped workflows: under act, on this machine, with stand-ins for remote actions."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from lockstep.host import paths
from tests.support.services.standin import without_tokens
from tests.support.tools import workflow_tool
from tests.support.world import git, write

ROOT = Path(__file__).resolve().parents[2]
# What replaces each remote action: its inputs, and a script.
ACTIONS = {
    # Where no `repository` is named, act copies the working tree instead.
    "actions/checkout": (
        ["repository", "persist-credentials"],
        'git clone --quiet "$GITHUB_SERVER_URL/$repository" .',
    ),
    "actions/upload-pages-artifact": (["path"], 'cp -r "$path" "$ARTIFACTS/github-pages"'),
    "actions/deploy-pages": ([], 'cp -r "$ARTIFACTS/github-pages" "$ARTIFACTS/deployed"'),
    "actions/setup-python": (["python-version"], "python3 --version"),
    "actions/cache": (["path", "key", "restore-keys"], "true"),
    "actions/cache/restore": (["path", "key", "restore-keys"], "true"),
    "actions/cache/save": (["path", "key"], 'echo "Kept as $key: $(ls "$path" | wc -l) files"'),
    "actions/upload-artifact": (
        ["name", "path"],
        'if [ -e "$path" ]; then mkdir "$ARTIFACTS/$name" && cp -r "$path" "$ARTIFACTS/$name"; fi',
    ),
}
# Making an environment takes seconds, so each `pip install` line is carried out once in a test.
PYTHON = f"""#!/bin/sh
[ "$1 $2" = "-m venv" ] || exec {sys.executable} "$@"
mkdir -p "$3/bin"
once=$(dirname "$0")/install-once
printf '#!/bin/sh\\nexec flock "%s" "%s" "$(dirname "$0")" "$@"' "$0" "$once" > "$3/bin/pip"
chmod +x "$3/bin/pip"
"""
INSTALL_ONCE = f"""#!/bin/sh -e
bin=$1 && shift
kept=$0-$(echo "$@" | cksum | tr ' ' -)
if [ ! -e "$kept/bin/lockstep" ]; then
    {sys.executable} -m venv --without-pip "$kept"
    {sys.executable} -m pip --python "$kept/bin/python" "$@"
fi
ln -s "$kept/bin/lockstep" "$bin"
"""


@cache
def _wheel():
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*pip, "--wheel-dir", folder, ROOT], check=True)
        (wheel,) = Path(folder).glob("lockstep-*.whl")
        return wheel.name, wheel.read_bytes()


def build_wheel(folder):
    name, data = _wheel()
    write(folder, {name: data})
    return folder / name


def borrowing_pip(folder, env):
    for name, script in {"python3": PYTHON, "install-once": INSTALL_ONCE}.items():
        write(folder, {name: script})
        (folder / name).chmod(0o755)
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def borrowing_dependencies(folder):
    """Variables with which `pip install` takes only lockstep, and finds the rest among ours."""
    folder.mkdir(exist_ok=True)
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search(r"lockstep|^pip\b|setuptools", package.name):
            (folder / package.name).symlink_to(package)
    python = Path(sys.executable).resolve().parent
    path = f"{python}{os.pathsep}{os.environ['PATH']}"
    pip = {"PIP_NO_DEPS": "1", "PIP_COMPILE": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return pip | {"PYTHONPATH": str(folder), "PATH": path}


def lint(name, folder):
    """What actionlint and zizmor say against a workflow: a shipped one's name, or a path."""
    _repository(folder, name)
    commands = [
        [workflow_tool("actionlint")],
        [workflow_tool("zizmor"), "--offline", "--strict-collection", "--persona=pedantic", "."],
    ]
    runs = [subprocess.run(each, cwd=folder, capture_output=True, text=True) for each in commands]
    return "".join(run.stdout + run.stderr for run in runs if run.returncode)


@dataclass
class Acted:
    """act exits 0 when it skips a job, so assert on what the workflow did."""

    code: int
    output: str
    artifacts: dict  # by artifact: its files' contents by name


def act(
    name,
    event,
    payload,
    folder,
    *,
    labels=("ubuntu-latest",),
    env=None,
    secrets=None,
    variables=None,
    files=None,
):
    """Runs a shipped workflow in a new repository under `folder`, which also holds `files`.

    Needs the `github` fixture. Steps inherit its addresses and no token; `env` adds variables.
    """
    text = _repository(folder / "repository", name, files)
    write(folder, {"event.json": json.dumps(payload)})
    (folder / "artifacts").mkdir()
    # Left to itself, act would point steps at the real GitHub.
    server = {each: os.environ[each] for each in ("GITHUB_SERVER_URL", "GITHUB_API_URL")}
    env = server | (env or {}) | {"ARTIFACTS": str(folder / "artifacts")}
    # Given no token, act would look for the user's own.
    secrets = {"GITHUB_TOKEN": "none"} | (secrets or {})
    command = [
        *(workflow_tool("act"), event, "--eventpath", folder / "event.json"),
        *("--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"),
        *("--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
        *("--action-cache-path", folder / "act"),
        *(f"--platform={label}=-self-hosted" for label in labels),
        *(f"--env={key}={value}" for key, value in env.items()),
        *(f"--secret={key}={value}" for key, value in secrets.items()),
        *(f"--var={key}={value}" for key, value in (variables or {}).items()),
        *(f"--local-repository={used}={stub}" for used, stub in _stubs(text, folder / "actions")),
    ]
    own = {"ACT_DISABLE_VERSION_CHECK": "1", "XDG_CONFIG_HOME": str(folder / "config")}
    done = subprocess.run(
        command,
        cwd=folder / "repository",
        env=without_tokens() | env | own,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    artifacts = {
        artifact.name: {file.name: file.read_bytes() for file in artifact.iterdir()}
        for artifact in (folder / "artifacts").iterdir()
    }
    return Acted(done.returncode, done.stdout, artifacts)


def act_on(run, folder, **options):
    """Executes a run that the GitHub stand-in holds, and ends it with what act made of it."""
    acted = act(run.workflow, "workflow_dispatch", {"inputs": run.inputs}, folder, **options)
    files = {name: data for artifact in acted.artifacts.values() for name, data in artifact.items()}
    run.end("failure" if acted.code else "success", files)
    return acted


def _repository(folder, name, files=None):
    text = (paths.shipped("workflows") / name).read_text()
    known = re.sub(r"(?m)^ *cache-mode: read\n", "", text)  # act and actionlint predate that key
    write(folder, {f".github/workflows/{Path(name).name}": known} | (files or {}))
    git(folder, "init", "-b", "main")
    git(folder, "add", "--all")
    git(folder, "commit", "-m", "Add the workflow")
    return text


def _stubs(workflow, folder):
    for action, pin in set(re.findall(r"uses: ([\w/-]+)@(\w+)", workflow)):
        inputs, script = ACTIONS[action]
        env = {each.replace("-", "_"): f"${{{{ inputs.{each} }}}}" for each in inputs}
        described = {
            "name": action,
            "inputs": {each: {"description": each} for each in inputs},
            "runs": {"using": "composite", "steps": [{"shell": "bash", "env": env, "run": script}]},
        }
        write(folder / action, {"action.yml": yaml.safe_dump(described)})
        repository = "/".join(action.split("/")[:2])
        yield f"{repository}@{pin}", folder / repository
