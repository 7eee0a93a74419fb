"""Debian's Slurm as a cluster of one node, in a network namespace that holds only loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.tools import debian_program
from tests.support.world import write

CONFIGURATION = """
ClusterName=toy
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MpiDefault=none
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=cpu Nodes=localhost Default=YES State=UP
"""
DAEMONS = """
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo takes IPv4 for absent
mkdir spool state
munged -fF --key-file=key --socket=$PWD/munge --pid-file=$PWD/munged.pid --seed-file=seed &
until test -S munge; do sleep 0.1; done
slurmctld -D & slurmd -D & wait
"""


@contextmanager
def cluster():
    """Gives a folder for PATH, whose commands reach the cluster."""
    if os.geteuid() != 0:
        pytest.skip("Slurm's daemons need root")
    debian_program("slurmctld slurmd slurm-client munge", "slurmctld")
    debian_program("iproute2", "ip")
    with tempfile.TemporaryDirectory() as name:  # a socket's path has to be short
        folder = Path(name)
        write(folder, {"slurm.conf": CONFIGURATION.format(folder=folder), "key": os.urandom(64)})
        apart = ["--unshare-net", "--unshare-pid", "--unshare-uts", "--hostname", "localhost"]
        command = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", *apart, "--die-with-parent"]
        env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        with subprocess.Popen([*command, "sh", "-c", DAEMONS], cwd=folder, env=env) as daemons:
            try:
                _wait_until((folder / "slurmd.pid").exists)
                (inside,) = psutil.Process(daemons.pid).children()
                for program in ("sbatch", "scancel", "sinfo", "squeue"):
                    enter = f"nsenter --target={inside.pid} --net --uts {shutil.which(program)}"
                    script = f'#!/bin/sh\nSLURM_CONF={env["SLURM_CONF"]} exec {enter} "$@"\n'
                    write(folder, {f"bin/{program}": script})
                    (folder / "bin" / program).chmod(0o755)
                _wait_until(lambda: "idle" in subprocess.getoutput(f"{folder}/bin/sinfo"))
                yield folder / "bin"
            finally:
                daemons.kill()


def _wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "Slurm did not start"
        time.sleep(0.2)
