"""Whether the tokens may make each write that lockstep will want to make."""

from collections.abc import Iterable, Iterator, Mapping

from lockstep.ecosystem.manifest import Manifest
from lockstep.english import listed, some
from lockstep.forge.github import WORKFLOW_LOGIN, GitHub
from lockstep.forge.web import Refused
from lockstep.setup.check import Check

# By the names of an App's permissions: what each is for, and the scope that a classic token needs.
_RIGHTS = {
    "contents": ("push", "repo"),
    "pull_requests": ("open pull requests", "repo"),
    "statuses": ("set commit statuses", "repo"),
    "checks": ("read checks", "repo"),
    "workflows": ("push a branch that carries a change to a workflow", "workflow"),
    "issues": ("keep tracking issues", "repo"),
    "actions": ("start jobs", "repo"),
}
_IN_CONTROL = ("contents", "issues", "actions")
_IN_MEMBERS = ("contents", "pull_requests", "statuses", "checks", "workflows")


def check_tokens(github: GitHub, manifest: Manifest) -> Iterator[Check]:
    control = manifest.control.url if manifest.control else ""
    urls = {name: repo.url for name, repo in manifest.repos.items() if github.hosts(repo.url)}
    needs: dict[str, tuple[str, ...]] = dict.fromkeys(urls.values(), _IN_MEMBERS)
    if github.hosts(control):
        needs[control] = (*needs.get(control, ()), *_IN_CONTROL)
    if not needs:
        yield Check("ok", "No repository is on GitHub, so none is needed.")
        return
    if not any(map(github.api.token, needs)):
        finding = "There is no token, so lockstep can plan and test but not write."
        yield Check("note", finding, "Set LOCKSTEP_TOKEN, or LOCKSTEP_APP_ID and LOCKSTEP_APP_KEY.")
        return
    if github.hosts(control) and not github.can_push(control):
        remedy = "Give it write access to contents, issues and Actions there."
        yield Check("problem", f"It cannot push the journal to {control}.", remedy)
    yield from _pushing(github, manifest, urls)
    yield from _rights(github, needs)
    unheard = [
        n for n, url in urls.items() if manifest.repos[n].registers and not github.registrant(url)
    ]
    if unheard:
        finding = f"Registrator obeys no App, so it cannot register {some(unheard)}."
        yield Check("problem", finding, "Set LOCKSTEP_TOKEN to a collaborator's token too.")


def _pushing(github: GitHub, manifest: Manifest, urls: Mapping[str, str]) -> Iterator[Check]:
    barred = [name for name, url in urls.items() if not github.can_push(url)]
    yield Check("ok", f"It may push to {len(urls) - len(barred)} of {len(urls)} repositories.")
    forked = []
    for name in barred:
        settings, grant = manifest.repos[name], "Give it write access there"
        if settings.merge or settings.registers:
            finding = f"It cannot push to {name}, which is to be merged or registered."
            yield Check("problem", finding, f"{grant}, or drop `merge` and `register`.")
        elif not github.user(urls[name]):
            finding = f"It can neither push to {name} nor fork it."
            yield Check("problem", finding, f"{grant}, or set LOCKSTEP_TOKEN to a user's token.")
        else:
            forked.append(name)
    if forked:
        finding = (
            f"Pull requests to {some(forked)} will come from forks. "
            "The bot obeys no command there, and sets no status."
        )
        yield Check("note", finding, "Give it write access there, if you want those.")


def _rights(github: GitHub, needs: Mapping[str, Iterable[str]]) -> Iterator[Check]:
    lacking: dict[str, list[str]] = {}
    untold, has_workflow_token = [], False
    for url, needed in needs.items():
        logins, name = dict(github.logins(url)), url.rpartition("/")[2]
        has_workflow_token |= WORKFLOW_LOGIN in logins.values()
        own = {
            t: _granted(github, url, t) for t, login in logins.items() if login != WORKFLOW_LOGIN
        }
        # A request goes to the next token when one may not make it, but a push does not.
        pusher = next(github.pushers(url), None) or next(iter(own), "")
        for right in dict.fromkeys(needed):
            held = [own.get(pusher, set())] if right == "workflows" else list(own.values())
            if None in held:
                untold.append(name)
            elif own and not any(each and right in each for each in held):
                lacking.setdefault(right, []).append(name)
    for right, names in lacking.items():
        purpose, scope = _RIGHTS[right]
        remedy = f"Give an App the permission `{right}`, or a classic token the scope `{scope}`."
        yield Check("problem", f"It may not {purpose} in {some(names)}.", remedy)
    if untold:
        finding = f"GitHub does not say what a fine-grained token may do in {some(untold)}."
        yield Check("note", finding, f"See that it has {listed(_RIGHTS)}.")
    if has_workflow_token and not lacking and len(set(github.api.tokens(next(iter(needs))))) == 1:
        finding = "A workflow's own token never has `workflows`, and its pushes start no CI."
        yield Check("note", finding, "For rollouts, set LOCKSTEP_TOKEN or an App.")


def _granted(github: GitHub, url: str, token: str) -> set[str] | None:
    """None where GitHub does not say."""
    if (permissions := github.api.app_permissions.get(token)) is not None:
        return {name for name, level in permissions.items() if level == "write" or name == "checks"}
    try:
        if (scopes := github.scopes(url, token)) is None:
            return None
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return set()  # it cannot even see the repository
    scopes |= {"repo"} if "public_repo" in scopes else set()
    return {right for right, (_, scope) in _RIGHTS.items() if scope in scopes}
