# Writes the table of the Julia that runs it:  julia generate.jl
using Pkg, TOML

libraries = Dict{String, Any}()
for folder in readdir(Sys.STDLIB; join = true)
    file = joinpath(folder, "Project.toml")
    isfile(file) || continue
    project = TOML.parsefile(file)
    # Pkg takes the upgradable ones from a registry, like any other package.
    Pkg.Types.is_stdlib(Base.UUID(project["uuid"])) && (libraries[project["name"]] = project)
end

open(get(ARGS, 1, joinpath(@__DIR__, "$(VERSION).toml")), "w") do io
    println(io, "# Written by generate.jl. A library with no version has Julia's.")
    for name in sort!(collect(keys(libraries)))
        project = libraries[name]
        fields = ["$key = $(repr(project[key]))" for key in ("uuid", "version") if haskey(project, key)]
        deps = sort!(collect(keys(get(project, "deps", Dict()))))
        println(io, name, " = { ", join(fields, ", "), ", deps = [", join(repr.(deps), ", "), "] }")
    end
end
