import pytest

from lockstep.forge.github import GitHub
from lockstep.forge.registrator import in_the_registry, registrations
from tests.support.github.registrator import Registrator
from tests.support.world import package

UNREACHABLE = "ERROR: Registrator backend service unreachable"


@pytest.fixture
def registrator(github):
    return Registrator(github)


@pytest.fixture
def repo(github):
    repo = github.create("Outer.jl", package("Outer") | package("Inner", at="lib/Inner"))
    repo.comment_on_commit(repo.head, "@JuliaRegistrator register subdir=lib/Inner")
    repo.comment_on_commit(repo.head, "@JuliaRegistrator register\n\nRelease notes: subdir=no")
    return repo


def followed(repo):
    forge = GitHub.from_environment()
    found = registrations(forge.commit_comments(repo.url, repo.head))
    inner, outer = (in_the_registry(forge, found[each]) for each in ("lib/Inner", ""))
    return [f"{each.stage} {each.said}".strip() for each in (inner, outer)]


def test_one_package_is_refused_and_the_next_accepted(repo, registrator):
    assert followed(repo) == ["asked", "asked"]
    registrator.refuse(repo, "Version 1.0.0\nalready exists")
    repo.comment_on_commit(repo.head, "Error while trying to register: a forgery", "stranger")
    registrator.accept(repo)
    assert followed(repo) == ["refused Version 1.0.0 already exists", "proposed"]


def test_a_silence_is_not_taken_for_the_next_packages_answer(repo, registrator):
    registrator.ignore(repo)
    registrator.accept(repo)
    assert followed(repo) == ["asked", "proposed"]


def test_asking_again_undoes_an_outage_and_never_a_pull_request(repo, registrator):
    registrator.accept(repo)
    registrator.say(repo, UNREACHABLE)
    assert followed(repo) == ["proposed", f"refused {UNREACHABLE}"]
    repo.comment_on_commit(repo.head, "@JuliaRegistrator register()")
    registrator.accept(repo)
    repo.comment_on_commit(repo.head, "@JuliaRegistrator register", "stranger")
    registrator.accept(repo)
    assert followed(repo) == ["proposed", "proposed"]


def test_the_registrys_pull_request_is_followed(repo, registrator):
    inner, outer = registrator.accept(repo), registrator.accept(repo)
    registrator.hold(inner, "It skips a version.", "It does not load.")
    registrator.registry.set_status(outer.head_sha, "failure", "automerge/comments")
    assert followed(repo) == [
        "held It skips a version. It does not load.",
        "held A comment without [noblock] blocks it.",
    ]
    inner.close()
    outer.merge()
    assert followed(repo) == ["closed", "merged"]
