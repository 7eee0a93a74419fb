# Watches Test. Each method added here is narrower than Test's own, which it then invokes.
#
# A result is seen when it is made, whatever kind of testset then takes it. One that was made in
# another process and handed back is found at exit, in the testsets that hold it.
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const MOST_FAILURES = 2_000
const Source, Default = LineNumberNode, Test.DefaultTestSet
const PASSES, FAILURES = Threads.Atomic{Int}(0), Threads.Atomic{Int}(0)
const ROOTS, ROOTS_LOCK = Base.IdSet{Default}(), ReentrantLock()

const PASS = Tuple{Symbol,Any,Any,Any,Union{Nothing,Source},Bool}
const REST = hasfield(Test.Fail, :backtrace) ? (:backtrace,) : ()
const FAIL = Tuple{Symbol,Any,Any,Any,Any,Source,Bool,Vararg{Any,length(REST)}}
const ERROR = Tuple{Symbol,Any,Any,Any,Source}

isdefined(Test, :push_testset) && hasfield(Default, :n_passed) && hasmethod(Test.Pass, PASS) &&
    hasmethod(Test.Fail, FAIL) && hasmethod(Test.Error, ERROR) ||
    error("the internals of its Test library are unknown")

function open_testsets()
    stack = get(task_local_storage(), :__BASETESTNEXT__, Test.AbstractTestSet[])
    return filter(testset -> !(testset isa Test.ContextTestSet), stack)
end

function title(@nospecialize(testset))
    for field in (:description, :desc, :name)
        isdefined(testset, field) && return string(getfield(testset, field))
    end
    isdefined(testset, :wrapped) && return title(testset.wrapped)
    return string(nameof(typeof(testset)))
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
    if Threads.atomic_add!(FAILURES, 1) < MOST_FAILURES
        describe("failure", result, map(title, open_testsets()))
    end
    return result
end

# A suite may pass millions of tests, so this goes in a module whose code is compiled.
@eval Module(:LockstepPasses) function $Test.Pass(
    type::Symbol, expression, data, thrown, source::LineNumberNode, only::Bool
)
    @nospecialize
    passes = Threads.atomic_add!($PASSES, 1) + 1
    ispow2(passes) && invokelatest($emit, "passes", passes)  # in case the process is killed
    return invoke($Test.Pass, $PASS, type, expression, data, thrown, source, only)
end

# A Fail with a context is a copy, which `@testset let` makes of one that was seen already.
@eval function Test.Fail(
    type::Symbol, expression, data, value, ::Nothing, source::Source, only::Bool, $(REST...)
)
    @nospecialize
    arguments = (type, expression, data, value, nothing, source, only, $(REST...))
    return failed(invoke(Test.Fail, FAIL, arguments...))
end

function Test.Error(type::Symbol, expression, value, stack::Union{Nothing,AbstractVector}, source::Source)
    @nospecialize
    return failed(invoke(Test.Error, ERROR, type, expression, value, stack, source))
end

# Only a default testset turns this into a Fail.
function Test.LogTestFailure(expression, source::Source, patterns, logs::Vector)
    @nospecialize
    result = invoke(Test.LogTestFailure, Tuple{Any,Source,Any,Any}, expression, source, patterns, logs)
    stack = open_testsets()
    return !isempty(stack) && last(stack) isa Default ? result : failed(result)
end

function Test.record(parent::Default, child::Default)
    @lock ROOTS_LOCK delete!(push!(ROOTS, parent), child)
    return invoke(Test.record, Tuple{Default,Test.AbstractTestSet}, parent, child)
end

for Failure in (Test.Fail, Test.Error)
    @eval function Test.record(testset::Default, result::$Failure; options...)
        @lock ROOTS_LOCK push!(ROOTS, testset)
        return invoke(Test.record, Tuple{Default,Union{Test.Fail,Test.Error}}, testset, result; options...)
    end
end

"Tells of each failure in `testset`, while there is `room`, and counts the passes."
function walk(testset::Default, path::Vector{String}, room::Ref{Int})::Int
    push!(path, testset.description)
    passes = testset.n_passed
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
        passes += walk(root, String[], room)
    end
    emit("passes", PASSES[])
    emit("passes held", passes)
end
