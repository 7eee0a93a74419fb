"""When a remote result on a moving Julia, such as `nightly`, is too old to use.

Its age is measured from when the work began, not from now. Work that is replayed from stored
results, sync after sync, would otherwise lose its first results before it had its last.
"""

from lockstep.job.worker import job_folder
from lockstep.journal.jobs import Claim, Recorded
from lockstep.julia.channels import is_moving
from lockstep.scheduler.tasks import JobRequest
from lockstep.session.session import Session

DAY = 86400


def is_outdated(session: Session, wanted: JobRequest, began: float) -> bool:
    """A local job is never: its key holds the exact version."""
    job, journal = wanted.job, session.journal
    if not (job.environment and is_moving(job.environment.julia)):
        return False
    if session.manifest.runner(wanted.runner).is_local:
        return False
    # A run that was under way when the work began is adopted, unless it had long been forgotten.
    if (claim := journal.get(Claim, job.id, "0")) and claim.time < began - DAY:
        return True
    if recorded := journal.get(Recorded, job.id):
        return recorded.time < began
    return not claim and (job_folder(job.id) / "result.json").exists()  # under another journal
