name: tutorial
registries: [registry]
julia: ["1.12"]
julia_args: [--compile=min, --compiled-modules=existing]  # toys run sooner uncompiled
control: control.git
repos:
  Shapes.jl: repos/Shapes.jl
  Pizza.jl: repos/Pizza.jl
  Clock.jl: repos/Clock.jl
