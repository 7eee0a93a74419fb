import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockstep.errors import Unavailable
from lockstep.forge.git import PushRejected, Store
from lockstep.forge.github import GitHub
from lockstep.forge.pulls import Status
from tests.support.github.model import BOT


@pytest.fixture
def repo(github):
    repo = github.create("Mid.jl")
    repo.commit({"a": "1"}, branch="lockstep/core-2")
    return repo


@pytest.fixture
def forge(github):
    return GitHub.from_environment()


def open_pull(forge, repo, head_repo=None, draft=False):
    source = head_repo or repo.url
    return forge.open_pull(repo.url, source, "lockstep/core-2", "main", "Adapt", "Why", draft)


def push(forge, repo, target, files):
    store = Store(credentials=forge.git_environment)
    base = store.find(store.remote(repo.url), "main")
    sha = store.commit(store.with_files(base, files), "Bump", base)
    store.push(target, "lockstep/new", sha, expected=None)
    return sha


def test_each_step_in_the_life_of_a_pull_request_is_one_request(github, forge, repo):
    pull = open_pull(forge, repo, draft=True)
    assert (pull.state, pull.draft, pull.author, pull.merge_sha) == ("open", True, BOT, None)
    assert (pull.head_repo, pull.head_sha) == (repo.url, repo.branches["lockstep/core-2"])
    assert forge.pulls(repo.url) == [pull]
    assert forge.edit_pull(pull, "Adapt to Core 2", "").body == ""
    forge.set_draft(pull, False)
    sha = forge.merge(pull, "squash")
    merged = forge.pull(repo.url, pull.number)
    assert (merged.state, merged.merge_sha, merged.title) == ("merged", sha, "Adapt to Core 2")
    assert (repo.head, repo.show("a")) == (sha, "1")
    assert len(github.requests) == 6


@pytest.mark.parametrize(("method", "commits"), [("merge", 5), ("squash", 3), ("rebase", 4)])
@pytest.mark.slow
def test_merge_methods(forge, repo, method, commits):
    repo.commit({"b": "2"}, branch="lockstep/core-2")
    repo.commit({"c": "3"})
    forge.merge(open_pull(forge, repo), method)
    assert len(repo.log()) == commits
    assert [repo.show(name) for name in "abc"] == ["1", "2", "3"]


def test_no_merge_of_a_moved_head_a_conflict_or_a_draft(forge, repo):
    pull = open_pull(forge, repo)
    repo.pulls[0].commit({"b": "2"})
    with pytest.raises(Unavailable, match="409: Head branch was modified"):
        forge.merge(pull, "merge")
    pull = forge.pull(repo.url, pull.number)
    repo.commit({"a": "other"})
    with pytest.raises(Unavailable, match="405"):
        forge.merge(pull, "merge")
    forge.set_draft(pull, True)
    with pytest.raises(Unavailable, match="still a draft"):
        forge.merge(pull, "merge")


def test_a_duplicate_gives_the_open_pull_request_and_other_refusals_stand(forge, repo):
    closed = forge.close_pull(open_pull(forge, repo))
    pull = open_pull(forge, repo)
    assert open_pull(forge, repo) == pull
    repo.commit({"z": ""}, branch="other")
    repo.open_pull("other")
    assert forge.pulls_from(repo.url, repo.url, "lockstep/core-2") == [pull, closed]
    repo.set_branch("empty", repo.head)
    with pytest.raises(Unavailable, match="No commits between"):
        forge.open_pull(repo.url, repo.url, "empty", "main", "Nothing", "", False)


def test_comments_are_paged_edited_and_limited(github, forge, repo):
    issue = forge.open_issue(repo.url, "Core 2", "Tracking")
    for number in range(101):
        repo.issues[0].comment(f"{number}\r\n")
    ours = forge.comment(repo.url, issue.number, "é")
    assert (ours.edited, ours.author) == (False, BOT)
    forge.edit_comment(repo.url, ours.id, "new")
    github.log.clear()
    comments = forge.comments(repo.url, issue.number)
    assert (len(comments), len(github.requests)) == (102, 2)
    assert [(each.body, each.edited) for each in comments[-2:]] == [
        ("100\r\n", False),
        ("new", True),
    ]
    with pytest.raises(Unavailable, match="too long"):
        forge.comment(repo.url, issue.number, "x" * 65_537)
    said = forge.comment_on_commit(repo.url, repo.head, "Release")
    assert forge.commit_comments(repo.url, repo.head) == [said]


def test_issues_leave_out_pull_requests(forge, repo):
    open_pull(forge, repo)
    issue = forge.open_issue(repo.url, "Core 2", "Tracking")
    assert forge.issues(repo.url) == [issue]
    done = forge.edit_issue(issue, "Done", False)
    assert (done.open, done.body, forge.issues(repo.url)) == (False, "Done", [])
    assert forge.issue(repo.url, issue.number) == done


def test_a_long_status_reads_back_as_the_one_wanted(forge, repo):
    assert forge.status(repo.url, repo.head, "lockstep") is None
    forge.set_status(repo.url, repo.head, "lockstep", "pending", "Testing")
    forge.set_status(repo.url, repo.head, "lockstep", "failure", "x" * 200, repo.url)
    assert forge.status(repo.url, repo.head, "LockStep") == Status("failure", "x" * 200, repo.url)


def test_rights(github, forge, repo):
    repo.rights |= {"keeper": "maintain", "sorter": "triage"}
    logins = ["maintainer", "keeper", "sorter", "dependabot[bot]"]
    assert [forge.can_write(repo.url, each) for each in logins] == [True, True, False, False]
    with pytest.raises(Unavailable, match="403"):
        forge.runner_labels(repo.url)
    repo.rights[BOT], repo.runners = "admin", [["self-hosted", "cuda"]]
    assert forge.runner_labels(repo.url) == [{"self-hosted", "cuda"}]
    assert (forge.push_target(repo.url), github.writes) == (repo.url, [])


def test_without_a_push_right_it_forks_once(github, forge):
    repo = github.create("App.jl", writable=False)
    with pytest.raises(Unavailable, match="403"):
        push(forge, repo, repo.url, {"a": b"1"})
    assert forge.fork_of(repo.url) is None
    fork = forge.push_target(repo.url)
    assert GitHub.from_environment().push_target(repo.url) == fork == f"{github.url}/{BOT}/App.jl"
    sha = push(forge, repo, fork, {"a": b"1"})
    pull = forge.open_pull(repo.url, fork, "lockstep/new", "main", "Adapt", "", False)
    assert (pull.head_repo, pull.head_sha) == (fork, sha)
    assert forge.pulls_from(repo.url, fork, "lockstep/new") == [pull]
    assert forge.pulls_from(repo.url, repo.url, "lockstep/new") == []
    assert [each.operation for each in github.writes] == [
        "repos/create-fork",
        "git/push",
        "pulls/create",
    ]
    with pytest.raises(Unavailable, match="403"):
        forge.merge(pull, "merge")


def test_a_namesake_is_not_taken_for_the_fork(github, forge):
    github.create("App.jl", owner=BOT)
    repo = github.create("App.jl", writable=False)
    assert forge.push_target(repo.url) == f"{github.url}/{BOT}/App.jl-1"


def test_a_refused_push_names_its_cause(github, forge):
    repo = github.create("App.jl")
    repo.set_branch("lockstep", repo.head)
    with pytest.raises(Unavailable, match="has a branch named lockstep") as raised:
        push(forge, repo, repo.url, {"a": b"1"})
    assert not isinstance(raised.value, PushRejected)
    repo.protect()
    store = Store(credentials=forge.git_environment)
    with pytest.raises(Unavailable, match="Protected branch"):
        store.push(
            repo.url,
            "main",
            store.commit(store.tree(repo.head), "More", repo.head),
            expected=repo.head,
        )


def test_a_repeated_read_is_free_until_something_changes(github, forge, repo):
    issue = repo.open_issue("Busy")
    for _ in range(100):
        issue.comment("Hello")
    assert len(forge.comments(repo.url, 1)) == 100
    github.log.clear()
    assert len(forge.comments(repo.url, 1)) == 100 and not github.counted
    issue.comment("On a page of its own")
    assert len(forge.comments(repo.url, 1)) == 101 and len(github.counted) == 1


def test_pull_requests_follow_pushes(forge, repo):
    pull, store = open_pull(forge, repo), Store(credentials=forge.git_environment)
    store.fetch(repo.url, pull.head_sha)
    new = store.commit(store.with_files(pull.head_sha, {"b": b"2"}), "More", pull.head_sha)
    with pytest.raises(PushRejected):
        store.push(repo.url, pull.head_branch, new, expected=repo.head)
    store.push(repo.url, pull.head_branch, new, expected=pull.head_sha)
    assert forge.pull(repo.url, 1).head_sha == new
    assert new.encode() in store.git("ls-remote", repo.url, "refs/pull/1/head")
    store.push(repo.url, pull.head_branch, None, expected=new)
    assert forge.pull(repo.url, 1).state == "closed"


# Tokens


@pytest.mark.slow
def test_the_owners_token_beats_the_apps_which_beats_the_general_one(github, monkeypatch):
    repos = [
        github.create("A.jl", owner=owner, private=True) for owner in ("Julia-GPU", "Two", "Three")
    ]
    repos[0].rights["other"] = "write"
    own = {"LOCKSTEP_TOKEN_JULIA_GPU": github.token("other") + "\r\n"}
    for name, value in (github.install_app("Julia-GPU", "Two") | own).items():
        monkeypatch.setenv(name, value)
    forge = GitHub.from_environment()
    authors = [forge.open_issue(repo.url, "Hello", "").author for repo in repos]
    assert authors == ["other", "lockstep-app[bot]", BOT]
    assert all(forge.is_own(repo.url, author) for repo, author in zip(repos, authors, strict=True))
    assert push(forge, repos[1], repos[1].url, {"a": b"1"}) == repos[1].branches["lockstep/new"]


@pytest.mark.parametrize(("seconds", "grants"), [(3600, 1), (600, 2)])
def test_an_apps_token_is_renewed_before_it_ends(github, repo, monkeypatch, seconds, grants):
    for name, value in github.install_app(repo.owner).items():
        monkeypatch.setenv(name, value)
    github.token_seconds, forge = seconds, GitHub.from_environment()
    assert forge.pulls(repo.url) == forge.pulls(repo.url) == []
    assert sum(each.path.endswith("access_tokens") for each in github.requests) == grants


@pytest.mark.parametrize(
    "wrong", [{"LOCKSTEP_APP_KEY": "key.pem"}, {"LOCKSTEP_APP_ID": "1"}, {"LOCKSTEP_APP_ID": ""}]
)
def test_a_misconfigured_app_is_named(github, repo, monkeypatch, wrong):
    for name, value in (github.install_app(repo.owner) | wrong).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match="LOCKSTEP_APP_ID"):
        GitHub.from_environment().pulls(repo.url)


def test_a_workflows_token_stays_in_its_repository(github, repo, monkeypatch):
    other = github.create("App.jl")
    monkeypatch.delenv("LOCKSTEP_TOKEN")
    monkeypatch.setenv("GITHUB_TOKEN", github.actions_token(repo))
    forge = GitHub.from_environment()
    assert forge.can_push(repo.url)
    with pytest.raises(Unavailable, match=r"neither push to .* nor fork"):
        forge.push_target(other.url)
    with pytest.raises(Unavailable, match="`workflow` scope"):
        push(forge, repo, repo.url, {".github/workflows/ci.yml": b""})


def test_without_a_token_it_only_reads(github, repo, monkeypatch):
    monkeypatch.delenv("LOCKSTEP_TOKEN")
    forge = GitHub.from_environment()
    assert (forge.pulls(repo.url), forge.git_environment(repo.url)) == ([], {})
    assert not forge.can_push(repo.url)
    with pytest.raises(Unavailable, match="Set LOCKSTEP_TOKEN"):
        open_pull(forge, repo)
    with pytest.raises(Unavailable, match="404"):
        forge.pulls(github.create("Secret.jl", private=True).url)


def test_the_token_goes_to_one_server(github, forge, repo, tmp_path):
    for url in (f"{github.url}0/a/b", f"{github.url}@other.invalid/a/b", str(tmp_path)):
        assert (forge.hosts(url), forge.git_environment(url)) == (False, {})
    with pytest.raises(Unavailable, match="is not a repository on"):
        forge.pulls(str(tmp_path))


def test_git_keeps_the_settings_that_the_environment_has(forge, repo, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "Kept"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert Store().git("config", "user.name", env=forge.git_environment(repo.url)) == b"Kept\n"


@pytest.mark.parametrize(
    ("given", "server", "api"),
    [
        ({}, "https://github.com", "https://api.github.com"),
        ({"GITHUB_SERVER_URL": "https://git.test/"}, "https://git.test", "https://git.test/api/v3"),
        (
            {"GITHUB_API_URL": "https://git.test/api/v3"},
            "https://git.test",
            "https://git.test/api/v3",
        ),
    ],
)
def test_each_address_follows_from_the_other(monkeypatch, given, server, api):
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    forge = GitHub.from_environment()
    assert (forge.api.server, forge.api.service.url) == (server, api)


@pytest.mark.parametrize("token", ["ghp_secret", "ghp_secret\nmore", "ghp_secret…"])
def test_a_bad_token_is_never_shown(repo, monkeypatch, caplog, token):
    monkeypatch.setenv("LOCKSTEP_TOKEN", token)
    caplog.set_level(logging.DEBUG)
    with pytest.raises(Unavailable, match="LOCKSTEP_TOKEN") as raised:
        GitHub.from_environment().pulls(repo.url)
    assert "secret" not in f"{raised.value} {raised.value.__context__} {caplog.text}"


def test_pygithub_is_imported_only_for_a_request(repo):
    code = (
        "import sys; from lockstep.forge.github import GitHub; "
        f"assert GitHub.from_environment().git_environment({repo.url!r}); "
        "assert not {'github', 'requests'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


# Faults


@pytest.mark.parametrize("landed", [False, True])
def test_a_write_that_got_no_reply_is_not_sent_again(github, forge, repo, landed):
    github.faults.fail_write(landed=landed)
    with pytest.raises(Unavailable, match="did not answer POST"):
        forge.open_issue(repo.url, "Once", "")
    assert (len(github.writes), len(repo.issues)) == (1, landed)


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.slow
def test_a_push_can_be_interrupted(github, forge, repo, landed):
    saved = github.save()
    github.faults.fail_write(landed=landed, stay_down=True)
    with pytest.raises(Unavailable, match="502"):
        push(forge, repo, repo.url, {"a": b"1"})
    assert ("lockstep/new" in repo.branches) == landed
    with pytest.raises(Unavailable, match="503"):
        forge.can_push(repo.url)
    github.restore(saved)
    assert "lockstep/new" not in repo.branches and forge.can_push(repo.url)


def test_after_a_5xx_reads_go_again_and_writes_do_not(github, forge, repo):
    github.faults.down = True
    for request in (lambda: forge.pulls(repo.url), lambda: open_pull(forge, repo)):
        with pytest.raises(Unavailable, match="503"):
            request()
    assert [each.method for each in github.requests] == ["GET"] * 4 + ["POST"]
    github.faults.reset()
    github.faults.flaky(seed=1)
    assert [forge.pulls(repo.url) for _ in range(10)] == [[]] * 10
    assert any(each.status == 502 for each in github.requests)


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("primary", [False, True])
def test_a_rate_limit_is_waited_out_only_if_it_is_short(github, forge, repo, status, primary):
    github.faults.rate_limit(2, status=status, primary=primary)
    forge.open_issue(repo.url, "Once", "")
    assert [each.status for each in github.writes] == [status, status, 201]
    github.faults.rate_limit(status=status, primary=primary, seconds=1790)
    with pytest.raises(Unavailable, match="Run again in 30 min"):
        forge.open_issue(repo.url, "Never", "")
    assert len(repo.issues) == 1


def test_threads_get_their_own_replies(forge, repo):
    numbers = [repo.open_issue("Issue").number for _ in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: forge.issue(repo.url, n).number, numbers)) == numbers
