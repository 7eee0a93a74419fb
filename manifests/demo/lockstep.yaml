name: demo
registries: [registry]
julia: ["1.12"]
julia_args: [--compile=min, --compiled-modules=existing]  # toys run sooner uncompiled
control: control.git        # holds the journal, so that this folder is all the state there is

# To keep the demo short, the back-ends run only their kernels. Add `test: {}` for Pkg.test too.
repos:
  ToyLLVM_jll.jl: repos/ToyLLVM_jll.jl
  ToyCompiler.jl: repos/ToyCompiler.jl
  ToyCUDA.jl:
    url: repos/ToyCUDA.jl
    suites:
      kernels:
        packages: ToyCUDA
        script: using ToyCUDA; include(pkgdir(ToyCUDA, "test", "kernels.jl"))
        targets: [sm_75, sm_90]
        # launch_on: local  # needs an NVIDIA GPU
  ToyROCm.jl:
    url: repos/ToyROCm.jl
    suites:
      kernels:
        script: using ToyROCm; include(pkgdir(ToyROCm, "test", "kernels.jl"))
        targets: [gfx1030, gfx90a]
  ToyApp.jl: repos/ToyApp.jl
