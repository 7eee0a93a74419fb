# Notices releases, advances rollouts, and catches up on what the bot missed. Copy this file and
# lockstep-job.yml to .github/workflows/ on the default branch of the control repository.
#
# To publish the status page, let GitHub Pages deploy from Actions, and set the repository's
# variable LOCKSTEP_PAGES to `true`. That replaces any site which the repository has.
name: lockstep schedule

env:
  # Where pip gets lockstep: git+https://github.com/OWNER/lockstep@COMMIT, or a wheel's URL.
  LOCKSTEP_SOURCE: ""
  # This job holds tokens, so every suite goes to another.
  LOCKSTEP_REMOTE_ONLY: "true"

# The end of a job only says that it is time to look. Its result is data, checked against its claim.
on: # zizmor: ignore[dangerous-triggers]
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
  workflow_run:
    workflows: [lockstep job]
    types: [completed]

permissions: {}

# A newcomer cancels the run that is pending. That loses nothing: every run does the same.
concurrency:
  group: lockstep-schedule

jobs:
  pass:
    name: lockstep schedule
    runs-on: ubuntu-latest
    # Keep the secrets in this environment, and limit it to the default branch.
    environment: lockstep
    timeout-minutes: 50
    # Enough for this repository. Pull requests in others need one of the secrets below.
    permissions:
      contents: write # the journal
      actions: write # jobs
      issues: write # tracking issues
      pull-requests: write # the bot's comment
      statuses: write # the bot's commit status
      checks: read # whether the default branch is green
    outputs:
      page: ${{ steps.page.outcome }}
    steps:
      - name: Check out the manifest
        uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - name: Install lockstep
        working-directory: ${{ runner.temp }}
        run: |
          python3 -m venv lockstep-venv
          lockstep-venv/bin/pip install --quiet -- "lockstep[pinned] @ ${LOCKSTEP_SOURCE:?Set it in this workflow.}"

      - name: Make a pass
        env:
          GITHUB_TOKEN: ${{ github.token }}
          LOCKSTEP_TOKEN: ${{ secrets.LOCKSTEP_TOKEN }}
          LOCKSTEP_APP_ID: ${{ secrets.LOCKSTEP_APP_ID }}
          LOCKSTEP_APP_KEY: ${{ secrets.LOCKSTEP_APP_KEY }}
          BUILDKITE_API_TOKEN: ${{ secrets.BUILDKITE_API_TOKEN }}
        # One that fails does not stop the next.
        run: |
          PATH="$RUNNER_TEMP/lockstep-venv/bin:$PATH"
          lockstep bot || failed=$?
          lockstep watch || failed=$?
          lockstep status --html "$RUNNER_TEMP/site" || failed=$?
          exit "${failed:-0}"

      - name: Upload the status page
        id: page
        if: ${{ !cancelled() && vars.LOCKSTEP_PAGES == 'true' }}
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: ${{ runner.temp }}/site

  publish:
    name: lockstep status page
    needs: pass
    if: ${{ !cancelled() && needs.pass.outputs.page == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write # the deployment
      id-token: write # proves to Pages where it comes from
    environment:
      name: github-pages
    steps:
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
