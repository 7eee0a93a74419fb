"""YAML that people write, checked against a model, with errors that name the line."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from lockstep import faults, limits
from lockstep.errors import BadInput, did_you_mean
from lockstep.host import files

_ERRORS_SHOWN = 20
# By the character that PyYAML says it found.
_REMEDIES = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines of a Markdown block, or put the value in quotes.",
}
_FLOAT = "tag:yaml.org,2002:float"
# Only an escape can give these, and no path, argument or JSON file can hold them.
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")


class Section(BaseModel):
    """A mapping in a file that people write. Unknown keys are refused, with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known and key not in cls.model_fields:
                hint = did_you_mean(str(key), known) or f"The keys are {', '.join(known)}."
                raise _UnknownKey(str(key), hint)
        # `key:` with nothing after it means the default.
        return {key: value for key, value in data.items() if value is not None}


class _UnknownKey(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key. {hint}")
        self.key = key


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_seconds(value: object) -> object:
    return value if isinstance(value, float) else duration(value)


def duration(value: object) -> float:
    """In seconds, from text such as `20m`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([smhd])", str(value).strip())
    if not match:
        raise ValueError(
            f"{faults.described(value)} is not a duration. Write it as 90s, 20m, 2h or 3d."
        )
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


Text = Annotated[str, BeforeValidator(_as_text)]
OneOrMore = BeforeValidator(_as_list)
Texts = Annotated[tuple[Text, ...], OneOrMore]
Seconds = Annotated[float, BeforeValidator(_as_seconds, json_schema_input_type=str)]


class _Loader(yaml.SafeLoader):
    """Leaves as text whatever YAML 1.1 would mangle: `1.10`, `010`, `no`, `1:30`, dates."""

    yaml_implicit_resolvers: dict[Any, Any] = {}
    depth = nodes = 0

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        self.depth += 1
        self.nodes += 1
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self.depth > limits.YAML_DEPTH:
            raise _fault(f"nested deeper than the limit of {limits.YAML_DEPTH}", event)
        if self.nodes > limits.YAML_NODES:
            raise _fault(f"this is past the limit of {limits.YAML_NODES:,} values", event)
        if getattr(event, "tag", None) not in (None, "!", self.DEFAULT_SCALAR_TAG, _FLOAT):
            raise _fault("lockstep reads no tag but !!str and !!float", event)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_finite(self, node: yaml.ScalarNode) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(self.construct_scalar(node))):
                return number
        raise _fault("this is not a finite number", node)


_Loader.add_constructor(_FLOAT, _Loader.construct_finite)
for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false|True|False",
    "int": r"-?(0|[1-9][0-9]{0,17})",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)

Model = TypeVar("Model", bound=BaseModel)


def parse(text: str, model: type[Model], origin: str) -> Model:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            raise BadInput(f"{origin} is empty.")
        _check_nodes(root)
        data = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedies = (remedy for found, remedy in _REMEDIES.items() if found in str(error.problem))
        remedy = next(remedies, "Fix the YAML there.")
        raise BadInput(
            f"{origin}:{line}: {error.problem}.", files.invisible_fault(text) or remedy
        ) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise BadInput(f"{origin}: {error}", "Fix the YAML there.") from error
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise BadInput("\n".join(_explain(error, root, origin))) from error


def _fault(problem: str, at: yaml.Node | yaml.Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)  # type: ignore[arg-type]


def _check_nodes(root: yaml.Node) -> None:
    """Holds the document to the limits as it would be with its aliases written out."""
    pending, nodes, text = [(root, 1)], 1, 0
    while pending:
        node, depth = pending.pop()
        children = _children(node)
        pending += [(child, depth + 1) for child in children]
        nodes += len(children)
        if isinstance(node, yaml.ScalarNode):
            text += len(node.value)
            if found := _NOT_TEXT.search(node.value):
                raise _fault(f"{found[0]!a} cannot be part of a text", node)
        past = "with its aliases, this is past the limit of"
        if depth > limits.YAML_DEPTH:
            raise _fault(f"{past} {limits.YAML_DEPTH} levels", node)
        if nodes > limits.YAML_NODES:
            raise _fault(f"{past} {limits.YAML_NODES:,} values", node)
        if text > limits.YAML_TEXT_BYTES:
            raise _fault(f"{past} {limits.YAML_TEXT_BYTES // limits.MIB} MiB of text", node)


def _children(node: yaml.Node) -> list[yaml.Node]:
    """Refuses a repeated key."""
    if not isinstance(node, yaml.MappingNode):
        return node.value if isinstance(node, yaml.SequenceNode) else []
    keys = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in keys:
                raise _fault(f"the key {key.value!r} is given twice", key)
            keys.add(key.value)
    return [each for pair in node.value for each in pair]


def _explain(error: ValidationError, root: yaml.Node, origin: str) -> list[str]:
    """One line for each place: a value that fits no member of a union has a fault for each."""
    lines: dict[tuple[int, str], str] = {}
    for number, fault in enumerate(error.errors()):
        if len(lines) == _ERRORS_SHOWN:
            return [*lines.values(), f"{origin}: and {error.error_count() - number:,} more."]
        path, cause = list(fault["loc"]), fault.get("ctx", {}).get("error")
        if isinstance(cause, _UnknownKey):
            path.append(cause.key)
        line, written = _place(root, path)
        if fault["type"] == "missing" and written[-1:] != path[-1:]:  # it may be there, and empty
            written.append(str(path[-1]))
        problem = faults.explain(fault)
        if path[-1:] == ["[key]"]:
            problem = "this key should be text. Put it in quotes."
        where = ".".join(written)
        lines.setdefault((line, where), f"{origin}:{line}: {where and f'{where}: '}{problem}")
    return list(lines.values())


def _place(node: yaml.Node, path: Sequence[str | int]) -> tuple[int, list[str]]:
    """The line, and the parts of the path that the file has. Pydantic adds parts of its own."""
    line, written = node.start_mark.line, []
    for part in path:
        if isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == str(part)]
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            found = [(node.value[part], node.value[part])]
        else:
            found = []
        if found:
            start, node = found[-1]  # a key of the mapping's own follows those merged into it
            line = start.start_mark.line
            written.append(str(part))
    return int(line) + 1, written
