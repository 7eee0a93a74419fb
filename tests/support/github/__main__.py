"""Serves the stand-in until interrupted: python -m tests.support.github [FOLDER...]"""

import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import click

from tests.support.github.server import GitHubStandIn
from tests.support.world import git


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--port", default=0, help="Default: any that is free.")
def serve(folders, port):
    """Hosts a copy of each git repository, and a control repository whose jobs really run."""
    with tempfile.TemporaryDirectory() as name, GitHubStandIn(Path(name), port) as github:
        github.execute_jobs()
        github.create("control").install_workflow("lockstep-job.yml")
        for folder in folders:
            branch = git(folder, "branch", "--show-current")
            repo = github.create(folder.resolve().name, {}, default_branch=branch)
            git(folder, "push", "--all", repo.bare.path)
        for repo in github.repos:
            click.echo(f"# {repo.url}")
        for variable, value in github.environment.items():
            click.echo(f"export {variable}={value}")
        with suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            threading.Event().wait()


serve()
