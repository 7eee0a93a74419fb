"""The change to a registry that keeps a culprit from released versions. It is only proposed."""

from lockstep.ecosystem.repository import Repository
from lockstep.journal.culprit import Culprit
from lockstep.reverse_ci.views.registry_patch import capping_patches
from lockstep.session.session import Session


def registry_patches(session: Session, repo: Repository, culprit: Culprit) -> dict[str, str]:
    """By registry: caps for the repository's own packages."""
    if not (first_bad := culprit.cap_below):
        return {}
    uuids = [str(each.uuid) for each in repo.packages]
    return capping_patches(session, uuids, culprit.package, first_bad)
