# The steps of the pipeline that a `buildkite` runner names. Paste them into its settings.
# Jobs run other people's code: give the pipeline no secret.
#
# Buildkite's API takes no steps, so lockstep sends the job's step, with its queue and tags, in a
# variable. Any agent may upload it. To keep a GPU free of that, name a queue for light work below,
# as JuliaGPU does with `upload`.
steps:
  - label: Upload the lockstep job
    # agents: {queue: upload}
    checkout:
      skip: true
    command: printenv LOCKSTEP_PIPELINE | buildkite-agent pipeline upload --no-interpolation
    timeout_in_minutes: 5
