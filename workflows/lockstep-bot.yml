# Answers pull requests with one comment and one commit status. Copy this file and
# lockstep-notice.yml to .github/workflows/ on the default branch of an upstream.
name: lockstep bot

env:
  # Where pip gets lockstep: git+https://github.com/OWNER/lockstep@COMMIT, or a wheel's URL.
  LOCKSTEP_SOURCE: ""
  # OWNER/NAME of the repository that holds lockstep.yaml, unless it is this one.
  LOCKSTEP_CONTROL: ""
  # This job holds tokens, so every suite goes to another.
  LOCKSTEP_REMOTE_ONLY: "true"

# Nothing of the pull request is checked out or run here, and no artifact of its run is read.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [lockstep notice]
    types: [completed]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  bot:
    name: lockstep bot
    if: >-
      github.event_name == 'workflow_run' ||
      (github.event.issue.pull_request && contains(github.event.comment.body, '/lockstep'))
    runs-on: ubuntu-latest
    # Keep the secrets in this environment, and limit it to the default branch.
    environment: lockstep
    # A newcomer cancels the run that is pending. That loses nothing, because every run looks at all
    # of the repository's pull requests. The group is the job's, so that a skipped run cancels none.
    concurrency:
      group: lockstep-bot
    permissions:
      pull-requests: write # the comment
      statuses: write # the commit status
      contents: write # the journal; `read` will do if the control repository is another
      actions: write # jobs; not needed if the control repository is another
    steps:
      - name: Check out the manifest
        uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ env.LOCKSTEP_CONTROL || github.repository }}
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - name: Install lockstep
        working-directory: ${{ runner.temp }}
        run: |
          python3 -m venv lockstep-venv
          lockstep-venv/bin/pip install --quiet -- "lockstep[pinned] @ ${LOCKSTEP_SOURCE:?Set it in this workflow.}"

      - name: Answer, and fill in results as jobs end
        env:
          GITHUB_TOKEN: ${{ github.token }}
          LOCKSTEP_TOKEN: ${{ secrets.LOCKSTEP_TOKEN }}
          LOCKSTEP_APP_ID: ${{ secrets.LOCKSTEP_APP_ID }}
          LOCKSTEP_APP_KEY: ${{ secrets.LOCKSTEP_APP_KEY }}
          BUILDKITE_API_TOKEN: ${{ secrets.BUILDKITE_API_TOKEN }}
        run: |
          PATH="$RUNNER_TEMP/lockstep-venv/bin:$PATH"
          lockstep bot --event "$GITHUB_EVENT_PATH" --wait
