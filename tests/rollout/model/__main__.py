"""The long run of the model test: python -m tests.rollout.model [--steps N] [--seed N]"""

import gc
import logging
import tempfile
from itertools import count
from pathlib import Path
from random import randrange

import click
import hypothesis
from hypothesis.stateful import run_state_machine_as_test

from tests.rollout.model.machine import Rollouts, options, simulated


@click.command()
@click.option("--steps", default=20_000)
@click.option("--seed", default=randrange(10**6), help="That of the first batch of histories.")
@click.option("--shrink", is_flag=True, help="Look for a shorter history that fails.")
def run(steps, seed, shrink):
    logging.disable()
    with tempfile.TemporaryDirectory(prefix="lockstep-") as name, simulated(Path(name)) as sim:
        gc.freeze()  # GitHub's description is large, and walking it again and again is slow
        for batch in count(seed):
            click.echo(f"seed {batch}, after {sim.seen['steps']} steps")
            machine = hypothesis.seed(batch)(lambda: Rollouts(sim))
            run_state_machine_as_test(machine, settings=options(20, shrink=shrink))
            if sim.seen["steps"] >= steps:
                break
        click.echo("\n".join(f"{n:8,} {what}" for what, n in sorted(sim.seen.items())))


run()
