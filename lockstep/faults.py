"""What pydantic finds wrong with a file, in the words of the person who wrote the file."""

import json

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_SHOWN_CHARACTERS = 80

# What was wanted, by pydantic's name for the fault or else by the first word of that name.
_WANTED = {
    "bool": "true or false",
    "bytes": "base64 text",
    "dict": "a mapping of keys to values",
    "finite_number": "a finite number",
    "float": "a number",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "int": "a whole number",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "list": "a list",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "model": "a mapping of keys to values",
    "string": "text",
    "string_pattern_mismatch": "text that matches {pattern}",
    "tuple": "a list",
}


def explain(fault: ErrorDetails) -> str:
    """A sentence that follows the name of the key."""
    kind, facts, found = fault["type"], fault.get("ctx", {}), fault["input"]
    if kind == "value_error":
        return str(facts["error"])
    if kind == "json_invalid":
        return f"this is not JSON ({facts['error']})."
    if kind.startswith("missing"):
        return "this key is required."
    if kind == "too_long":
        return f"this holds more than the limit of {facts['max_length']:,} entries."
    if kind.endswith("too_short"):
        return "this cannot be empty." if facts["min_length"] == 1 else "this is too short."
    if wanted := _WANTED.get(kind) or _WANTED.get(kind.partition("_")[0]):
        return f"this should be {wanted.format_map(facts)}, not {described(found)}."
    return f"this cannot be {described(found)}."


def first_fault(error: ValidationError) -> str:
    """Where it is and what it is, for a document that a program wrote. It has no full stop."""
    fault = error.errors()[0]
    where = ".".join(map(str, fault["loc"]))[:200]
    return f"{where}: {explain(fault)}".removeprefix(": ").removesuffix(".")


def described(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if value is None:
        return "nothing"
    text = json.dumps(value) if isinstance(value, bool) else repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
