# Tells the worker a fact: one line of hexadecimal fields, on disk before the process can die.
const EVENTS = open(joinpath(FOLDER, string(time_ns()) * "-" * string(getpid()) * ".events"), "a")

function emit(@nospecialize(fields...))
    line = ""
    for field in fields
        text = string(field)
        line *= bytes2hex(Vector{UInt8}(sizeof(text) > 20_000 ? first(text, 20_000) : text)) * " "
    end
    write(EVENTS, line * "\n")
    flush(EVENTS)
end
