# Watches a Test whose internals are unknown, through what its manual promises: that `@test` and
# `@test_throws` exist, and give back a Pass, a Broken, a Fail or an Error. Testsets are not seen.
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const PASSES, LINES, LOCK = Threads.Atomic{Int}(0), Base.IdSet{Any}(), ReentrantLock()

function ran(@nospecialize(result), source::LineNumberNode, expression::String)
    kind = nameof(typeof(result))
    kind === :Broken && return result
    @lock LOCK source in LINES || (push!(LINES, source); emit("line", 0, source.file, source.line))
    if kind in (:Fail, :Error)
        emit("failure", :fail, expression, "$(source.file):$(source.line)", "", sprint(show, result))
    elseif ispow2(Threads.atomic_add!(PASSES, 1) + 1)
        emit("passes", PASSES[])  # in case the process is killed
    end
    return result
end

for name in (Symbol("@test"), Symbol("@test_throws"))
    expander, before = getglobal(Test, name), Base.get_world_counter()
    foreach(Base.delete_method, methods(expander))
    # In Test, since the names in an expansion belong to the module that defined the macro.
    @eval Test function (::typeof($expander))(source::LineNumberNode, at::Module, arguments...)
        expression = join(arguments, " ")
        test = Base.invoke_in_world($before, $expander, source, at, arguments...)
        return Expr(:call, invokelatest, $ran, test, QuoteNode(source), expression)
    end
end

atexit(() -> emit("passes", PASSES[]))
