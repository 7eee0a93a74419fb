# Watches Test, from Julia 1.10 to 1.14. Each method added here is narrower than Test's own, which
# it then invokes. On a Test of another shape this throws before it has changed anything.
#
# A result is seen when it is made, whatever kind of testset then takes it. One that was made in
# another process and handed back is found at exit, in the testsets that hold it.
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const MOST_FAILURES = 2_000
const Source, Default, Context = LineNumberNode, Test.DefaultTestSet, Union{Nothing,String}
const FAILURES = Threads.Atomic{Int}(0)
const ROOTS, LOCK = Base.IdSet{Any}(), ReentrantLock()

# From Julia 1.13 a scoped value holds only the innermost testset, and an Error has a context.
const IS_SCOPED = !isdefined(Test, :push_testset)
const ERROR_CONTEXT = hasfield(Test.Error, :context) ? (Context,) : ()
const Stack = Union{Nothing,Base.ExceptionStack}

const PASS = Tuple{Symbol,Any,Any,Any,Union{Nothing,Source},Bool}
const FAIL = Tuple{Symbol,Any,Any,Any,Any,Source,Bool,Vararg{Any,hasfield(Test.Fail, :backtrace) + 0}}
const ERROR = Tuple{Symbol,Any,Any,isempty(ERROR_CONTEXT) ? Any : Stack,Source,ERROR_CONTEXT...}

has(type, fields...) = all(field -> hasfield(type, field), fields)
has(Default, :description, :results, :n_passed) && has(Test.ContextTestSet, :parent_ts) &&
    has(Test.Fail, :orig_expr, :source) && has(Test.LogTestFailure, :orig_expr, :source) &&
    has(Test.Error, :test_type, :orig_expr, :value, :backtrace, :source) &&
    hasmethod(Test.Pass, PASS) && hasmethod(Test.Fail, FAIL) && hasmethod(Test.Error, ERROR) &&
    hasmethod(Test.Broken, Tuple{Symbol,Any}) && isdefined(Test, :FallbackTestSet) ||
    error("the internals of its Test library are unknown")

# A testset, with what ran directly in it.
mutable struct Node
    number::Int
    path::Vector{Any}
    lines::IdDict{Any,Any}
    passed::Int
    skipped::Int
    latest::Any  # the child that was opened last
end

const OUTSIDE = Node(0, [], IdDict(), 0, 0, nothing)
const NODES = IdDict{Any,Any}()

function title(@nospecialize(testset))
    for field in (:description, :desc, :name)
        isdefined(testset, field) && return string(getfield(testset, field))
    end
    isdefined(testset, :wrapped) && return title(testset.wrapped)
    return string(nameof(typeof(testset)))
end

function opened(@nospecialize(testset), parent::Node)
    @lock LOCK begin
        haskey(NODES, testset) || begin
            path = push!(copy(parent.path), title(testset))
            NODES[testset] = Node(length(NODES) + 1, path, IdDict(), 0, 0, nothing)
            emit("testset", length(NODES), path...)
        end
        return parent.latest = NODES[testset]
    end
end

function node_of(@nospecialize(testset))
    testset isa Test.ContextTestSet && return node_of(testset.parent_ts)
    testset isa Test.FallbackTestSet && return OUTSIDE
    known = @lock LOCK get(NODES, testset, nothing)
    known === nothing || return known
    stack = get(task_local_storage(), :__BASETESTNEXT__, ())
    parent = OUTSIDE
    for outer in stack
        outer === testset && break
        outer isa Test.ContextTestSet || (parent = opened(outer, parent))
    end
    return opened(testset, parent)
end

# Told at once, since a worker is often killed when it is done.
function reached(node::Node, source::Source)
    @lock LOCK haskey(node.lines, source) || begin
        node.lines[source] = true
        emit("line", node.number, source.file, source.line)
    end
end

function describe(event, @nospecialize(result), path)
    kind, value, message = if result isa Test.Error
        result.test_type, result.value, result.backtrace
    else
        :fail, "", sprint(show, result)
    end
    location = "$(result.source.file):$(result.source.line)"
    emit(event, kind, result.orig_expr, location, value, message, path...)
end

function failed(@nospecialize(result))
    node = node_of(Test.get_testset())
    if !(result isa Test.Error && result.test_type === :nontest_error)
        reached(node, result.source)
    elseif IS_SCOPED && result.orig_expr == "()"
        node = something(node.latest, node)  # the exception has left its testset already
    end
    Threads.atomic_add!(FAILURES, 1) < MOST_FAILURES && describe("failure", result, node.path)
    return result
end

# A suite may pass millions of tests, so this goes in a module whose code is compiled.
const PASSES = Threads.Atomic{Int}(0)
@eval Module(:LockstepPasses) function $Test.Pass(
    type::Symbol, expression, data, thrown, source::LineNumberNode, only::Bool
)
    @nospecialize
    testset = $Test.get_testset()
    lock($LOCK)
    node = get($NODES, testset, nothing)
    node = (node === nothing ? invokelatest($node_of, testset) : node)::$Node
    node.passed += 1
    haskey(node.lines, source) || invokelatest($reached, node, source)
    unlock($LOCK)
    passes = Threads.atomic_add!($PASSES, 1) + 1
    ispow2(passes) && invokelatest($emit, "passes", passes)  # in case the process is killed
    return invoke($Test.Pass, $PASS, type, expression, data, thrown, source, only)
end

function Test.Broken(type::Symbol, expression::Union{Expr,Symbol,Bool})
    @nospecialize
    node_of(Test.get_testset()).skipped += 1
    return invoke(Test.Broken, Tuple{Symbol,Any}, type, expression)
end

# `@testset let` copies a Fail that was seen already, in order to add its context.
is_copy(context) = context !== nothing && Test.get_testset() isa Test.ContextTestSet

let rest = hasfield(Test.Fail, :backtrace) ? (:backtrace,) : ()
    @eval function Test.Fail(
        type::Symbol, expression, data, value, context::Context, source::Source, only::Bool, $(rest...)
    )
        @nospecialize
        result = invoke(Test.Fail, FAIL, type, expression, data, value, context, source, only, $(rest...))
        return is_copy(context) ? result : failed(result)
    end
end

if isempty(ERROR_CONTEXT)
    function Test.Error(type::Symbol, expression, value, stack::Union{Nothing,AbstractVector}, source::Source)
        @nospecialize
        return failed(invoke(Test.Error, ERROR, type, expression, value, stack, source))
    end
else
    for Kind in (Nothing, String)
        @eval function Test.Error(type::Symbol, expression, value, stack::Stack, source::Source, context::$Kind)
            @nospecialize
            return failed(invoke(Test.Error, ERROR, type, expression, value, stack, source, context))
        end
    end
end

# Only a default testset turns this into a Fail.
function Test.LogTestFailure(expression, source::Source, patterns, logs::Vector)
    @nospecialize
    result = invoke(Test.LogTestFailure, Tuple{Any,Source,Any,Any}, expression, source, patterns, logs)
    testset = Test.get_testset()
    while testset isa Test.ContextTestSet
        testset = testset.parent_ts
    end
    return testset isa Default ? result : failed(result)
end

# With no stack to read, a testset's parent is the one that is open when it is made or entered.
if IS_SCOPED
    function Test.DefaultTestSet(description::String; options...)
        testset = invoke(Default, Tuple{AbstractString}, description; options...)
        opened(testset, node_of(Test.get_testset()))
        return testset
    end
    if isdefined(Test, :print_testset_verbose) && VERSION >= v"1.12"
        const ANNOUNCE = only(methods(Test.print_testset_verbose))
        Base.delete_method(ANNOUNCE)
        function Test.print_testset_verbose(action::Symbol, testset::Test.AbstractTestSet)
            @nospecialize
            is_new = action === :enter && !(testset isa Test.ContextTestSet)
            is_new && opened(testset, node_of(Test.get_testset()))
            return invoke(Test.print_testset_verbose, ANNOUNCE, action, testset)
        end
    end
end

function Test.record(parent::Default, child::Default)
    @lock LOCK delete!(push!(ROOTS, parent), child)
    return invoke(Test.record, Tuple{Default,Test.AbstractTestSet}, parent, child)
end

for Failure in (Test.Fail, Test.Error)
    @eval function Test.record(testset::Default, result::$Failure; options...)
        @lock LOCK push!(ROOTS, testset)
        return invoke(Test.record, Tuple{Default,Union{Test.Fail,Test.Error}}, testset, result; options...)
    end
end

# Tells of each failure in `testset`, while there is `room`, and counts the passes.
function walk(testset::Default, path::Vector{Any}, room::Ref{Int})::Int
    push!(path, testset.description)
    passes = testset.n_passed
    seen = haskey(NODES, testset) ? NODES[testset].passed : 0
    passes > seen && emit("handed back", passes - seen, path...)
    for result in testset.results
        if result isa Default
            passes += walk(result, path, room)
        elseif result isa Union{Test.Fail,Test.Error} && (room[] -= 1) >= 0
            describe("held", result, path)
        end
    end
    pop!(path)
    return passes
end

atexit() do
    passes, room = 0, Ref(MOST_FAILURES)
    for root in ROOTS
        passes += walk(root, [], room)
    end
    for node in push!(collect(values(NODES)), OUTSIDE)
        node.passed + node.skipped > 0 && emit("tally", node.number, node.passed, node.skipped)
    end
    emit("passes", PASSES[])
    emit("passes held", passes)
end
