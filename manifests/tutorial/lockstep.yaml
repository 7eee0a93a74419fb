name: tutorial
registries: [registry]
julia: ["1.12"]
julia_args: [--compile=min, -O0]  # these packages are quicker to interpret than to compile
control: control.git
repos:
  Shapes.jl: repos/Shapes.jl
  Pizza.jl: repos/Pizza.jl
  Clock.jl: repos/Clock.jl
