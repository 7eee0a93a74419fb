# Parses the sources that arrive on standard input, each after its length, until that closes.
#
# An answer is its length, one line, and rows of four UInt32s. The line is either "!BYTE problem" or
# the names of the node kinds. The rows are the nodes in preorder: kind, first byte, end byte, and
# the number of rows that the node takes with all below it.
#
# The request "names", in place of a length, is answered with the names that Base and Core export.

const Syntax = Base.JuliaSyntax

struct Flat
    rows::Vector{UInt32}
    kinds::Vector{Syntax.SyntaxHead}
end

is_token(node) = @static VERSION < v"1.12-" ? !Syntax.haschildren(node) : Syntax.is_leaf(node)

function number(flat, head)
    for (index, known) in enumerate(flat.kinds)
        known === head && return index - 1
    end
    return length(push!(flat.kinds, head)) - 1
end

# Returns the node's range without the blanks and comments around it, or (-1, -1) if that is all.
function flatten!(flat, node, at::Int)::Tuple{Int,Int}
    rows, head = flat.rows, Syntax.head(node)
    blank = Syntax.is_whitespace(Syntax.kind(head))
    from, to = at, at + Int(Syntax.span(node))
    if is_token(node) && Syntax.is_trivia(head) && Syntax.kind(head) != Syntax.K"Comment"
        return blank || from == to ? (-1, -1) : (from, to)
    end
    row = length(rows)
    resize!(rows, row + 4)
    if !is_token(node)
        from = to = -1
        next = at
        for child in Syntax.children(node)
            left, right = flatten!(flat, child, next)
            next += Int(Syntax.span(child))
            left < 0 && continue
            from < 0 && (from = left)
            to = right
        end
    end
    rows[row+1] = number(flat, head)
    rows[row+2] = from < 0 ? at : from
    rows[row+3] = from < 0 ? at : to
    rows[row+4] = (length(rows) - row) ÷ 4
    return blank ? (-1, -1) : (from, to)
end

function describe(head)
    kind = Syntax.kind(head)
    name = string(kind)
    if (name == "call" || name == "dotcall") && !Syntax.is_prefix_call(head)
        return Syntax.is_infix_op_call(head) ? "infix " : "unary "
    end
    Syntax.is_dotted(head) && (name = "." * name)
    return string(name, Syntax.is_operator(kind) ? "\toperator " : " ")
end

function answer(source)
    try
        return parsed(source)
    catch error
        # The lexer throws on some bytes that are not UTF-8, where it reports others.
        error isa Base.InvalidCharError || rethrow()
        return "!0 invalid UTF-8", UInt32[]
    end
end

# `invokelatest` keeps inference out of the parser, which is already compiled: that saves seconds.
function parsed(source)
    stream = Base.invokelatest(Syntax.ParseStream, source)
    Base.invokelatest(Syntax.parse!, stream; rule=:all)
    for problem in stream.diagnostics
        problem.level === :error || continue
        return string("!", problem.first_byte - 1, " ", problem.message), UInt32[]
    end
    flat = Flat(UInt32[], Syntax.SyntaxHead[])
    tree = Base.invokelatest(Syntax.build_tree, Syntax.GreenNode, stream)
    Base.invokelatest(flatten!, flat, tree, 0)
    names = ""
    for head in flat.kinds
        names *= describe(head)
    end
    return names, flat.rows
end

function exported()
    line = ""
    for owner in (Base, Core), name in names(owner)
        line *= string(name) * " "
    end
    return line, UInt32[]
end

while !eof(stdin)
    request = readline(stdin)
    line, rows = request == "names" ? exported() : answer(String(read(stdin, parse(Int, request))))
    write(stdout, string(sizeof(line) + 1 + sizeof(rows)) * "\n" * line * "\n")
    write(stdout, rows)
    flush(stdout)
end
