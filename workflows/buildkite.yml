# The steps of the pipeline that a `buildkite` runner names. Paste them into its settings.
# Jobs run other people's code: give the pipeline no secret.
#
# Buildkite's API takes no steps, so lockstep sends the job's step, with its queue and tags, in a
# variable. Any agent may upload it; add `agents:` here if you have no default queue.
steps:
  - label: Upload the lockstep job
    checkout:
      skip: true
    command: printenv LOCKSTEP_PIPELINE | buildkite-agent pipeline upload --no-interpolation
    timeout_in_minutes: 5
