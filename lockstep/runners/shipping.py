"""What goes to a remote runner with a job, and what comes back."""

import hashlib
import math
import re
import time
from pathlib import Path

from lockstep import limits
from lockstep.ecosystem.runners import RunnerSettings
from lockstep.errors import BadInput
from lockstep.forge.address import is_url, locate
from lockstep.job.document import Job, Result

OVERSIZED = f"The result is larger than the limit of {limits.RESULT_BYTES / limits.MIB:g} MiB."
_LOGIN = re.compile(r"(?!ssh://\w+@)\w+://[^/]*@")
_EXAMPLE = "such as `install: https://github.com/OWNER/lockstep#v1.0.0`, or a wheel's URL."


class JobTooLarge(BadInput):
    pass


def source(install: str | None) -> str:
    """The manifest's `install` as a URL for pip. A bare name would get a stranger's package."""
    text = (install or "").strip().removeprefix("git+")
    address, _, revision = text.partition("#")
    is_wheel = address.endswith(".whl")
    if is_wheel and Path(text).is_absolute():
        return Path(text).as_uri()
    if re.search(r"\s", text) or not (is_url(address) or address.startswith("file://")):
        raise BadInput(
            "A remote runner needs a git URL or a wheel from which to install lockstep.",
            f"Name one in the manifest, {_EXAMPLE}",
        )
    if _LOGIN.match(text):
        raise BadInput(
            "The manifest's `install` holds a login, which every job could read.",
            f"Name a public source, {_EXAMPLE}",
        )
    if is_wheel:
        return text  # pip checks a `#sha256=`
    url = address if "://" in address else locate(address, Path())
    return f"git+{url}@{revision}" if revision else f"git+{url}"


def requirement(source: str, job: Job | None = None) -> str:
    launches_kernels = job is not None and job.environment is None
    return f"lockstep[{'cuda,' * launches_kernels}pinned] @ {source}"


def cache_name(job: Job, settings: RunnerSettings) -> str:
    """The same for all jobs of a suite and Julia in one week. A hosted cache cannot be changed or
    pruned, so each week begins a new one."""
    suite = job.environment and (job.environment.subject.uuid, job.environment.julia)
    alike = suite, job.task.script, sorted(job.task.env.items()), settings.hardware()
    return f"{time.strftime('%G-%V')}-{hashlib.sha256(ascii(alike).encode()).hexdigest()[:16]}"


def minutes(settings: RunnerSettings) -> int:
    return max(math.ceil(settings.deadline / 60), 1)


def check_size(job: Job, characters: int, limit: int, service: str) -> None:
    if characters > limit:
        raise JobTooLarge(
            f"{job.label} takes {characters:,} characters to send, and {service} allows {limit:,}.",
            "Push its large changes to a branch and name that, or use a local runner.",
        )


def from_run(result: Result, url: str) -> Result:
    """A job's own word on where its log is would be a link of its choosing."""
    return result.model_copy(update={"log": url})
