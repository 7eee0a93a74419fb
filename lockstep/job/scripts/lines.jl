# Usage: lines.jl FOLDER FILE...   Tells which lines of each file are statements in a function.
# Julia's coverage leaves out a function that was never compiled, as if it were a comment.
const FOLDER = ARGS[1]
include("events.jl")

is_signature(node) = Meta.isexpr(node, :call) || Meta.isexpr(node, (:where, :(::))) && is_signature(node.args[1])

function bodies!(found, node)
    node isa Expr && node.head !== :quote || return found
    if length(node.args) == 2 && (node.head === :function || node.head === :(=) && is_signature(node.args[1]))
        push!(found, statements!(Int[], node.args[2]))
    else
        foreach(child -> bodies!(found, child), node.args)
    end
    return found
end

function statements!(lines, node)
    node isa LineNumberNode && push!(lines, node.line)
    node isa Expr && node.head !== :quote && foreach(child -> statements!(lines, child), node.args)
    return lines
end

for file in ARGS[2:end], lines in bodies!([], Meta.parseall(read(file, String)))
    emit("function", file, lines...)
end
