# Runs one lockstep job. Copy this file to .github/workflows/ on the default branch of the
# repository that an `actions` runner names. Jobs run other people's code: give them no secret.
name: lockstep job

# lockstep finds a run by this title when the reply to its dispatch was lost.
run-name: lockstep ${{ inputs.id }}

on:
  workflow_dispatch:
    inputs:
      id:
        description: The job's identifier
        required: true
      job:
        description: The job, packed by lockstep
        required: true
      labels:
        description: The runner's labels, as a JSON list
        required: true
      minutes:
        description: The time limit
        required: true
      install:
        description: The requirement from which pip installs lockstep
        required: true
      sandbox:
        description: Set if the job runs in the sandbox
      cache:
        description: The name under which its depot is kept
      trusted:
        description: Set if the job runs only merged code

permissions: {}

# A fresh run can be missing from GitHub's lists. If that causes a second one, only it goes on.
concurrency:
  group: lockstep-job-${{ inputs.id }}
  cancel-in-progress: true

jobs:
  job:
    # A check whose name begins with "lockstep" does not count among the repository's own.
    name: lockstep job
    if: ${{ !inputs.trusted }}
    # It may run a fork's code on the default branch, so GitHub must refuse its writes to the cache.
    cache-mode: read
    runs-on: &labels ${{ fromJSON(inputs.labels) }}
    timeout-minutes: &minutes ${{ fromJSON(inputs.minutes) }}
    steps: &steps
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - name: Install lockstep
        working-directory: ${{ runner.temp }}
        env:
          LOCKSTEP_INSTALL: ${{ inputs.install }}
        run: |
          python3 -m venv lockstep-venv
          lockstep-venv/bin/pip install --quiet -- "$LOCKSTEP_INSTALL"

      # Ubuntu's AppArmor policy keeps bubblewrap from starting. Your own machines are left as they are.
      - name: Install the sandbox
        if: ${{ inputs.sandbox && runner.environment == 'github-hosted' && runner.os == 'Linux' }}
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --yes --quiet bubblewrap
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0

      # Your own machines keep theirs on disk.
      - name: Restore Julia, the depot and the registry
        id: depot
        if: ${{ inputs.cache && runner.environment == 'github-hosted' }}
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: &depot |
            ~/.cache/lockstep/*
            !~/.cache/lockstep/jobs
          key: lockstep-depot-${{ inputs.cache }}

      - name: Run the job
        working-directory: ${{ runner.temp }}
        env:
          LOCKSTEP_JOB: ${{ inputs.job }}
        run: lockstep-venv/bin/lockstep job run --from-env LOCKSTEP_JOB --result result.json --log job.log

      - name: Upload the result
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: result
          path: ${{ runner.temp }}/result.json

      - name: Upload the log
        if: ${{ always() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: log
          path: ${{ runner.temp }}/job.log

      - name: Keep them for later jobs
        if: ${{ inputs.trusted && steps.depot.outcome == 'success' && steps.depot.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: *depot
          key: lockstep-depot-${{ inputs.cache }}

  trusted:
    name: lockstep baseline
    if: ${{ inputs.trusted }}
    runs-on: *labels
    timeout-minutes: *minutes
    steps: *steps
