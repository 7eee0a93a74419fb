"""A bare git repository as GitHub keeps it: forks share their objects, and pushes have rules."""

import os
import subprocess

from lockstep.errors import LockstepError
from lockstep.forge.git import Store
from lockstep.host import files
from tests.support.services.standin import Refusal, Response

CONFIG = """\
[core]
bare = true
fsync = none
[receive]
autogc = false
hideRefs = refs/pull
[uploadpack]
allowAnySHA1InWant = true
"""
GUARD = """\
#!/bin/sh
while read -r old new ref; do
    case " $PROTECTED " in *" $ref "*) echo "GH006: Protected branch update failed"; exit 1 ;; esac
    [ -z "$MAY_CHANGE_WORKFLOWS" ] || continue
    case $new in *[!0]*) ;; *) continue ;; esac
    case $old in *[!0]*) ;; *) old=HEAD ;; esac
    # A branch with a history of its own, such as the journal, takes no workflow away.
    [ "$old" != HEAD ] || git merge-base HEAD "$new" > /dev/null || old=$(git mktree < /dev/null)
    git diff --quiet "$old" "$new" -- .github/workflows && continue
    echo "refusing to create or update a workflow without the workflows permission"
    exit 1
done
"""


class Bare:
    def __init__(self, path, default_branch, parent=None):
        self.path = path
        (path / "refs/heads").mkdir(parents=True)
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        (path / "config").write_text(CONFIG)
        files.write(path / "guard/pre-receive", GUARD)
        (path / "guard/pre-receive").chmod(0o755)
        if parent:
            (path / "objects").symlink_to(parent.path / "objects")
        else:
            (path / "objects").mkdir()
        self.store = Store(path)

    def refs(self, under="refs"):
        # They are never packed, and reading them is far quicker than starting git.
        top = self.path / under
        found = (each for each in top.rglob("*") if each.is_file())
        return {each.relative_to(top).as_posix(): each.read_text().strip() for each in found}

    def set_ref(self, name, sha):
        if sha:
            files.write(self.path / name, f"{sha}\n")
        else:
            (self.path / name).unlink()

    def has(self, sha):
        return self.store.has(sha)

    def unremembering(self):
        """A store keeps its answers, which holds for hashes and not for the names of branches."""
        return Store(self.path)

    def git(self, *args, **options):
        return self.store.git(*args, **options).decode().strip()

    def commit(self, tree, message, parents, *, author, committer):
        """`author` and `committer` are each a name and an address."""
        people = {"AUTHOR": author, "COMMITTER": committer}
        env = {f"GIT_{role}_NAME": name for role, (name, _) in people.items()}
        env |= {f"GIT_{role}_EMAIL": email for role, (_, email) in people.items()}
        flags = [flag for parent in parents for flag in ("-p", parent)]
        return self.git("commit-tree", *flags, tree, stdin=message.encode(), env=env)

    def merged(self, base, head, method, message, author):
        """The commit that merging makes."""
        github = ("GitHub", "noreply@github.invalid")
        try:
            if method == "rebase":
                return self._rebased(base, head, github)
            tree = self.merged_tree(base, head)
        except LockstepError:
            raise Refusal(405, "Pull Request is not mergeable") from None
        parents = [base, head] if method == "merge" else [base]
        return self.commit(tree, message, parents, author=author, committer=github)

    def merged_tree(self, base, head):
        return self.git("merge-tree", "--write-tree", base, head)

    def _rebased(self, base, head, committer):
        for each in self.store.log("--reverse", "--no-merges", f"{base}..{head}"):
            if patch := self.store.diff(f"{each.sha}^", each.sha):
                tree = self.store.with_patch(base, patch, each.sha)
                author = each.author.removesuffix(">").split(" <")
                base = self.commit(tree, each.message, [base], author=author, committer=committer)
        return base

    def serve(self, request, path, *, may_change_workflows=False, protected=()):
        """Smart HTTP, for a request that is already authorised."""
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(self.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": f"service={request.query.get('service', '')}",
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": "authorised",
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "MAY_CHANGE_WORKFLOWS": "yes" * may_change_workflows,
            "PROTECTED": " ".join(f"refs/heads/{each}" for each in protected),
        }
        is_guarded = protected or not may_change_workflows
        guard = ["-c", f"core.hooksPath={self.path / 'guard'}"] if is_guarded else []
        done = subprocess.run(
            ["git", *guard, "http-backend"], input=request.data, env=env, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)
