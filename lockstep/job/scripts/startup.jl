# The startup file of the jobs' depot. It observes a Julia that a suite starts by its path.
let hook = get(ENV, "LOCKSTEP_CHILD_HOOK", "")
    is_told = any(command -> command == ('L' => hook), Base.unsafe_load_commands(Base.JLOptions().commands))
    isfile(hook) && !is_told && Base.include(Main, hook)
end
