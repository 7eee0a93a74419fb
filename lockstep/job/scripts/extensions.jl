# Usage: extensions.jl FOLDER EXTENSION PARENT TRIGGER...   with each package as NAME=UUID.
# Loads an extension that the suite did not, and tells of the names in it that nothing defines:
# no test will call its functions, and Julia looks a name up only then.
Base.Experimental.@compiler_options optimize=0 compile=min infer=false
const FOLDER = ARGS[1]
include("events.jl")

function load(package)
    name, uuid = split(package, "=")
    return Base.require(Base.PkgId(Base.UUID(uuid), String(name)))
end

# What `name` or `A.B.name` stands for: `missing` if nothing, and `nothing` if that cannot be told.
function meaning(scope::Module, node)
    node isa Symbol && return isdefined(scope, node) ? getglobal(scope, node) : missing
    Meta.isexpr(node, :., 2) && node.args[2] isa QuoteNode || return nothing
    outer = meaning(scope, node.args[1])
    return outer isa Module ? meaning(outer, node.args[2].value) : nothing
end

function check(scope::Module, node)
    node isa Expr || return
    name = node.head === :call ? node.args[1] : node
    meaning(scope, name) === missing && emit("undefined", name)
    foreach(child -> check(scope, child), node.args)
end

function source_files(extension::Module)
    folder, file = splitdir(pathof(extension))
    basename(folder) == "ext" && return [pathof(extension)]
    return [joinpath(at, name) for (at, _, names) in walkdir(folder) for name in names if endswith(name, ".jl")]
end

const extension = Base.get_extension(first(map(load, ARGS[3:end])), Symbol(ARGS[2]))
if extension !== nothing
    foreach(file -> check(extension, Meta.parseall(read(file, String))), source_files(extension))
    emit("checked")
end
