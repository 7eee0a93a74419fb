schema: 1
name: sample
registries: [General, ./registry]
julia: ["1.10", "1.12"]
ignore: [/docs/]
install: https://example.invalid/lockstep.git#v0.1.0
control: {url: https://example.invalid/org/ci, branch: journal}
max_pulls: 3
repos:
  Short.jl: https://example.invalid/org/Short.jl
  Backend.jl:
    url: https://example.invalid/org/Backend.jl
    branch: trunk
    julia: "1.12"
    merge: squash
    register: true
    checks: false
    words: {array: ROCArray}
    suites:
      gpu:
        args: [core]
        packages: [Backend]
        julia: ["1.12"]
        runner: rocm
        device: amd
        probe: hip
        setup: include("build.jl")
        env: {LD_LIBRARY_PATH: null, THREADS: "4"}
        preferences: {Backend: {local: true}}
        timeout: 20m
        optional: true
        coverage: true
      kernels: {script: include("kernels.jl"), targets: [sm_90], launch_on: hosted}
      perf: {script: include("run.jl"), project: perf, benchmarks: block}
runners:
  rocm: {kind: buildkite, organization: org, pipeline: ci, queue: rocm, tags: {rocmgpu: "*"}, max_jobs: 2, deadline: 2h}
  hosted: {kind: actions, repo: https://example.invalid/org/ci, workflow: job.yml, labels: [gpu]}
probes: {hip: device() = nothing}
external:
  clang: {version: "15.0.7", needs: {hsa: {compat: "5", at: build, optional: true}}}
migrations:
  Compiler: [{version: "2.0", rules: [{rename: {from: old, to: new}}]}]
adapter: {command: ./adapt, timeout: 5m}
watch: {ignore: [Aqua], hold: {LLVM: waits for Julia 1.13}, cool_down: 1h, stale_after: 2d}
