# Tells the worker a fact: one line of hexadecimal fields, on disk before the process can die.
const EVENTS = open(joinpath(FOLDER, "$(time_ns())-$(getpid()).events"), "a")

function emit(@nospecialize(fields...))
    line = ""
    for field in fields
        line *= bytes2hex(codeunits(first(string(field), 20_000))) * " "
    end
    write(EVENTS, line * "\n")
    flush(EVENTS)
end
