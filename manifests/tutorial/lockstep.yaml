name: tutorial
registries: [registry]
julia: ["1.12"]
control: control.git
repos:
  Shapes.jl: repos/Shapes.jl
  Pizza.jl: repos/Pizza.jl
  Clock.jl: repos/Clock.jl
