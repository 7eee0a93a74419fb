# Reverse CI in an upstream's own workflow, with no token and no control repository. Copy this file
# to .github/workflows/, and make "lockstep verdict" the required check.
#
# Each round replays the results so far and gives a matrix of the jobs that they call for. The first
# round that needs no more gives the verdict, and the rest are skipped.
name: lockstep pipeline

env:
  # Where pip gets lockstep: git+https://github.com/OWNER/lockstep@COMMIT, or a wheel's URL.
  LOCKSTEP_SOURCE: ""
  # What follows `lockstep pipeline`, such as: GPUCompiler=. --manifest juliagpu
  LOCKSTEP_ARGUMENTS: ""

on:
  pull_request:
  # These builds leave baselines and depots that every pull request may read. GitHub keeps what a
  # pull request writes to the cache from all other builds.
  push:
    branches: [main, master]
  workflow_dispatch:

permissions: {}

concurrency:
  group: lockstep-pipeline-${{ github.ref }}
  cancel-in-progress: true

jobs:
  round1:
    name: lockstep round 1
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: &read
      contents: read # the checkout
    outputs: &outputs
      matrix: ${{ steps.round.outputs.matrix }}
      next: ${{ steps.round.outputs.next }}
    steps: &round
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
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

      - name: Download what earlier rounds saw
        if: github.job != 'round1'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: lockstep-state
          path: lockstep-state

      - name: Download the results
        if: github.job != 'round1'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: lockstep-result-*
          merge-multiple: true
          path: lockstep-results

      - name: Restore the default branch's baselines
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/baselines/trusted
          key: lockstep-trusted-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
          restore-keys: lockstep-trusted-

      - name: Restore this pull request's baselines
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/baselines/proposed
          key: lockstep-proposed-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
          restore-keys: lockstep-proposed-

      - name: Keep the registry's index
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/lockstep/registries
          key: lockstep-registries-${{ github.run_id }}
          restore-keys: lockstep-registries-

      - name: Ask for more jobs, or judge
        id: round
        run: |
          PATH="$RUNNER_TEMP/lockstep-venv/bin:$PATH"
          read -ra arguments <<< "${LOCKSTEP_ARGUMENTS:?Set it in this workflow.}"
          matrix=$(lockstep pipeline "${arguments[@]}" --format actions --install "$LOCKSTEP_SOURCE" \
            --baselines "$RUNNER_TEMP/baselines" --round "${GITHUB_JOB#round}" --last-round 9)
          if [ "$matrix" = '{"include": []}' ]; then next=passed; else next='jobs'; fi
          printf 'matrix=%s\nnext=%s\n' "$matrix" "$next" >> "$GITHUB_OUTPUT"

      - name: Keep the baselines for later builds
        if: ${{ !cancelled() && github.job != 'round1' }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/baselines/${{ github.event_name == 'pull_request' && 'proposed' || 'trusted' }}
          key: lockstep-${{ github.event_name == 'pull_request' && 'proposed' || 'trusted' }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}

      - name: Hand over to the next round
        if: steps.round.outputs.next == 'jobs'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: lockstep-state
          path: lockstep-state
          overwrite: true

  jobs1:
    name: &label lockstep ${{ matrix.label }}
    needs: round1
    if: ${{ !cancelled() && needs.round1.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round1.outputs.matrix) }}"}
    runs-on: &labels ${{ matrix.labels }}
    timeout-minutes: &minutes ${{ matrix.minutes }}
    # A job that is lost is run again, and never counts as a pass.
    continue-on-error: true
    steps: &job
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      # Your own machines keep theirs on disk.
      - name: Keep Julia, the depot and the registry
        if: runner.environment == 'github-hosted'
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/lockstep/*
            !~/.cache/lockstep/jobs
          key: lockstep-depot-${{ matrix.cache }}

      - name: Run the job
        working-directory: ${{ runner.temp }}
        env:
          LOCKSTEP_ID: ${{ matrix.id }}
          LOCKSTEP_INSTALL: ${{ matrix.install }}
          LOCKSTEP_JOB: ${{ matrix.job }}
        run: |
          python3 -m venv lockstep-venv
          lockstep-venv/bin/pip install --quiet -- "$LOCKSTEP_INSTALL"
          lockstep-venv/bin/lockstep job run --from-env LOCKSTEP_JOB --result "$LOCKSTEP_ID.json"

      - name: Upload the result
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: lockstep-result-${{ matrix.id }}
          path: ${{ runner.temp }}/${{ matrix.id }}.json
          overwrite: true

  # A workflow cannot loop, so the same two jobs follow again and again.

  round2:
    name: lockstep round 2
    needs: [round1, jobs1]
    if: ${{ !cancelled() && needs.round1.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs2:
    name: *label
    needs: round2
    if: ${{ !cancelled() && needs.round2.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round2.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round3:
    name: lockstep round 3
    needs: [round2, jobs2]
    if: ${{ !cancelled() && needs.round2.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs3:
    name: *label
    needs: round3
    if: ${{ !cancelled() && needs.round3.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round3.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round4:
    name: lockstep round 4
    needs: [round3, jobs3]
    if: ${{ !cancelled() && needs.round3.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs4:
    name: *label
    needs: round4
    if: ${{ !cancelled() && needs.round4.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round4.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round5:
    name: lockstep round 5
    needs: [round4, jobs4]
    if: ${{ !cancelled() && needs.round4.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs5:
    name: *label
    needs: round5
    if: ${{ !cancelled() && needs.round5.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round5.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round6:
    name: lockstep round 6
    needs: [round5, jobs5]
    if: ${{ !cancelled() && needs.round5.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs6:
    name: *label
    needs: round6
    if: ${{ !cancelled() && needs.round6.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round6.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round7:
    name: lockstep round 7
    needs: [round6, jobs6]
    if: ${{ !cancelled() && needs.round6.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs7:
    name: *label
    needs: round7
    if: ${{ !cancelled() && needs.round7.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round7.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round8:
    name: lockstep round 8
    needs: [round7, jobs7]
    if: ${{ !cancelled() && needs.round7.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  jobs8:
    name: *label
    needs: round8
    if: ${{ !cancelled() && needs.round8.outputs.next == 'jobs' }}
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.round8.outputs.matrix) }}"}
    runs-on: *labels
    timeout-minutes: *minutes
    continue-on-error: true
    steps: *job

  round9:
    name: lockstep round 9
    needs: [round8, jobs8]
    if: ${{ !cancelled() && needs.round8.outputs.next == 'jobs' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *read
    outputs: *outputs
    steps: *round

  verdict:
    name: lockstep verdict
    needs: [round1, round2, round3, round4, round5, round6, round7, round8, round9]
    # GitHub takes a required check that was skipped for one that passed.
    if: ${{ always() }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Pass only if a round said so
        env:
          ENDINGS: ${{ join(needs.*.outputs.next, ' ') }}
        run: |
          [[ $ENDINGS == *passed* ]] || { echo "See the last round that ran."; exit 1; }
