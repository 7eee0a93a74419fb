# The JuliaGPU ecosystem: `lockstep plan GPUCompiler@3 --manifest juliagpu`.
#
# Planning works with this file as it is. To run its GPU suites, copy it and add `install:` and
# `control:`; the Buildkite pipeline "lockstep" has to exist (see docs/reference/runners.md).
#
# JLLs need no entry: the project files name them and General supplies them. Those that move
# these repositories are AMDGPU_LLVM_Backend_jll, NVPTX_LLVM_Backend_jll, SPIRV_LLVM_Backend_jll,
# LLVMDowngrader_jll, LLVMExtra_jll, ROCmDeviceLibs_jll, the CUDA_*_jll set, NEO_jll and pocl's.
name: juliagpu
registries: [General]
julia: ["1.10", "1.12"]

repos:
  # The compiler stack and the shared libraries, whose tests need no GPU.
  LLVM.jl: https://github.com/JuliaLLVM/LLVM.jl
  GPUCompiler.jl: https://github.com/JuliaGPU/GPUCompiler.jl
  Adapt.jl: https://github.com/JuliaGPU/Adapt.jl
  GPUToolbox.jl: https://github.com/JuliaGPU/GPUToolbox.jl
  GPUArrays.jl: https://github.com/JuliaGPU/GPUArrays.jl
  KernelAbstractions.jl: https://github.com/JuliaGPU/KernelAbstractions.jl
  AcceleratedKernels.jl: https://github.com/JuliaGPU/AcceleratedKernels.jl
  AllocCheck.jl: https://github.com/JuliaLang/AllocCheck.jl
  Enzyme.jl:
    url: https://github.com/EnzymeAD/Enzyme.jl
    suites:
      test: {timeout: 3h}

  # The back-ends. Each is loaded on a CPU first, without its test dependencies. The GPU suites
  # have the Julias, arguments and variables of the steps that its own pipeline requires, less
  # --quickfail, which would hide a new failure behind an old one. GPUs are scarce, so their
  # baselines run only on a failure. All use ParallelTestRunner, so only failed files are rerun.
  CUDA.jl:
    url: https://github.com/JuliaGPU/CUDA.jl
    words: {module: CUDA, array: CuArray, device_array: CuDeviceArray, launch: "@cuda"}
    suites:
      load: {script: using CUDA, packages: CUDA, project: ., timeout: 30m}
      gpu: &cuda
        packages: CUDA
        julia: "1.12"
        args: --all  # cuBLAS and the other libraries too
        selects_files: true  # CUDA.jl 5 has a runner of its own, which selects them alike
        baseline: on-failure
        runner: cuda
        device: nvidia
        env: {LD_LIBRARY_PATH: null}  # or the host's CUDA libraries shadow the JLLs
        timeout: 3h
      other-julias: {<<: *cuda, julia: ["1.10", "1.11", "1.13"], args: [], timeout: 2h}
  AMDGPU.jl:
    url: https://github.com/JuliaGPU/AMDGPU.jl
    words: {module: AMDGPU, array: ROCArray, device_array: ROCDeviceArray, launch: "@roc"}
    suites:
      load: {script: using AMDGPU, project: ., timeout: 30m}
      gpu:
        julia: ["1.10", "1.11", "1.12"]
        args: --jobs=4
        baseline: on-failure
        runner: rocm
        device: amd
        env:
          JULIA_NUM_THREADS: 4
          JULIA_AMDGPU_CORE_MUST_LOAD: 1
          JULIA_AMDGPU_HIP_MUST_LOAD: 1
        timeout: 2h
  Metal.jl:
    url: https://github.com/JuliaGPU/Metal.jl
    words: {module: Metal, array: MtlArray, device_array: MtlDeviceArray, launch: "@metal"}
    suites:
      load: {script: using Metal, project: ., timeout: 30m}
      gpu:
        julia: ["1.10", "1.11", "1.12", "1.13"]
        args: --all  # the tests of GPUArrays too
        baseline: on-failure
        runner: metal
        device: apple
        timeout: 2h
  oneAPI.jl:
    url: https://github.com/JuliaGPU/oneAPI.jl
    words: {module: oneAPI, array: oneArray, device_array: oneDeviceArray, launch: "@oneapi"}
    suites:
      load: {script: using oneAPI, project: ., timeout: 30m}
      gpu:
        julia: ["1.10", "1.11", "1.12"]
        baseline: on-failure
        runner: oneapi
        device: intel
        # The script may build a support library, which then takes the place of the JLL's.
        setup: |
          if "oneAPI_Support_jll" ∉ split(ENV["LOCKSTEP_BUMPED"])
              include(joinpath(pwd(), "deps", "build_ci.jl"))
          end
        env: {BUILDKITE: null}  # or that script calls buildkite-agent
        timeout: 3h
  OpenCL.jl:
    url: https://github.com/JuliaGPU/OpenCL.jl
    words: {module: OpenCL, array: CLArray, device_array: CLDeviceArray, launch: "@opencl"}
    suites:
      load: {script: using OpenCL, packages: OpenCL, project: ., timeout: 30m}
      gpu:
        packages: OpenCL
        julia: "1.12"
        args: --platform=cuda
        baseline: on-failure
        runner: cuda
        device: nvidia
        probe: opencl
        env: {OCL_ICD_FILENAMES: libnvidia-opencl.so.1}
        timeout: 2h
  cuTile.jl:
    url: https://github.com/JuliaGPU/cuTile.jl
    suites:
      load: {script: using cuTile, project: ., timeout: 30m}
      gpu:
        julia: ["1.11", "1.12", "1.13"]
        baseline: on-failure
        runner: a100
        device: nvidia
        timeout: 2h

runners:
  cuda: &agents
    kind: buildkite
    organization: julialang
    queue: cuda
    max_jobs: 2
    # The agents have no Julia of their own. This plugin keeps the official ones between jobs.
    plugins:
      - JuliaCI/julia#v1: {version: "{{julia}}"}
  a100: {<<: *agents, tags: {gpu: a100}}
  rocm: {<<: *agents, queue: rocm, tags: {rocmgpu: "*"}}
  oneapi: {<<: *agents, queue: oneapi, max_jobs: 1}
  metal: {<<: *agents, queue: metal}

watch:
  cool_down: 1h  # package servers trail the registry

# A probe's package must be a dependency of the package under test, or of its tests.
# Each counts launches with a narrower method of the call that starts a kernel, which it then invokes.
probes:
  nvidia: |
    import CUDA
    function device()
        CUDA.functional() && !isempty(CUDA.devices()) || return nothing
        (; vendor="nvidia", name=CUDA.name(CUDA.device()), driver=CUDA.driver_version(), gpu=true)
    end
    kernel(x) = Array(2 .* CUDA.CuArray(x) .+ 1)

    const Driver, LAUNCHES = parentmodule(CUDA.CuFunction), Threads.Atomic{Int}(0)
    launches() = LAUNCHES[]
    counted(result) = (Threads.atomic_add!(LAUNCHES, 1); result)
    for (name, n) in (:cuLaunchKernel => 10, :cuLaunchCooperativeKernel => 9)
        @eval @inline Driver.$name(f::CUDA.CuFunction, rest::Vararg{Any,$n}) =
            counted(invoke(Driver.$name, NTuple{$n + 1,Any}, f, rest...))
    end
    @inline Driver.cuLaunchKernelEx(config, f::CUDA.CuFunction, parameters, extra) =
        counted(invoke(Driver.cuLaunchKernelEx, NTuple{4,Any}, config, f, parameters, extra))
  amd: |
    import AMDGPU
    function device()
        AMDGPU.has_rocm_gpu() || return nothing
        gpu = AMDGPU.device()
        name = "$(AMDGPU.HIP.name(gpu)) ($(AMDGPU.HIP.gcn_arch(gpu)))"
        (; vendor="amd", name, driver="HIP $(AMDGPU.HIP.runtime_version())", gpu=true)
    end
    kernel(x) = Array(2 .* AMDGPU.ROCArray(x) .+ 1)

    const HIP, LAUNCHES = AMDGPU.HIP, Threads.Atomic{Int}(0)
    launches() = LAUNCHES[]
    counted(result) = (Threads.atomic_add!(LAUNCHES, 1); result)
    for (name, n) in (:hipModuleLaunchKernel => 10, :hipModuleLaunchCooperativeKernel => 9)
        @eval @inline HIP.$name(f::HIP.HIPFunction, rest::Vararg{Any,$n}) =
            counted(invoke(HIP.$name, NTuple{$n + 1,Any}, f, rest...))
    end
  apple: |
    import Metal
    using Metal: MTL
    function device()
        Metal.functional() || return nothing
        name = String(Metal.device().name)
        (; vendor="apple", name, driver="macOS $(Metal.macos_version())", gpu=true)
    end
    kernel(x) = Array(2 .* Metal.MtlArray(x) .+ 1)

    const Encoder, LAUNCHES = MTL.MTLComputeCommandEncoder, Threads.Atomic{Int}(0)
    launches() = LAUNCHES[]
    function MTL.dispatchThreadgroups!(encoder::Encoder, groups::MTL.MTLSize, threads::MTL.MTLSize)
        invoke(MTL.dispatchThreadgroups!, Tuple{Encoder,Any,Any}, encoder, groups, threads)
        Threads.atomic_add!(LAUNCHES, 1)
        return
    end
  intel: |
    import oneAPI
    using oneAPI: oneL0
    function device()
        oneAPI.functional() || return nothing
        about = oneL0.properties(oneAPI.device())
        vendor = about.vendorId == 0x8086 ? "intel" : repr(about.vendorId)
        driver = oneL0.properties(oneAPI.driver()).driverVersion
        (; vendor, about.name, driver, gpu=about.type == oneL0.ZE_DEVICE_TYPE_GPU)
    end
    kernel(x) = Array(2 .* oneAPI.oneArray(x) .+ 1)

    const LAUNCHES = Threads.Atomic{Int}(0)
    launches() = LAUNCHES[]
    function oneL0.zeCommandListAppendLaunchKernel(list, f::oneL0.ZeKernel, rest::Vararg{Any,4})
        result = invoke(oneL0.zeCommandListAppendLaunchKernel, NTuple{6,Any}, list, f, rest...)
        Threads.atomic_add!(LAUNCHES, 1)
        return result
    end
  # The default device, which is the one that a suite gets unless it chooses another.
  opencl: |
    using OpenCL: CLArray, cl
    const VENDORS = Dict(0x10de => "nvidia", 0x1002 => "amd", 0x8086 => "intel", 0x1027f00 => "apple")
    function device()
        isempty(cl.platforms()) && return nothing
        found = cl.device()
        vendor = get(VENDORS, found.vendor_id, found.platform.vendor)
        (; vendor, found.name, driver=found.driver_version, gpu=found.device_type == :gpu)
    end
    kernel(x) = Array(2 .* CLArray(x) .+ 1)

    const LAUNCHES = Threads.Atomic{Int}(0)
    launches() = LAUNCHES[]
    function cl.clEnqueueNDRangeKernel(queue::cl.CmdQueue, f::cl.Kernel, rest::Vararg{Any,7})
        result = invoke(cl.clEnqueueNDRangeKernel, NTuple{9,Any}, queue, f, rest...)
        queue.device.device_type == :gpu && Threads.atomic_add!(LAUNCHES, 1)  # not pocl's CPU
        return result
    end
