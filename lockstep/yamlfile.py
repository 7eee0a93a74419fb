"""YAML that people write, checked against a model, with errors that name the line."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from lockstep import files, limits
from lockstep.errors import BadInput, did_you_mean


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
    if isinstance(value, float):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhd])", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a duration. Write it as 90s, 20m, 2h or 3d.")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


Text = Annotated[str, BeforeValidator(_as_text)]
OneOrMore = BeforeValidator(_as_list)
Texts = Annotated[tuple[Text, ...], OneOrMore]
Seconds = Annotated[float, BeforeValidator(_as_seconds, json_schema_input_type=str)]


class _Loader(yaml.SafeLoader):
    """Leaves as text whatever YAML 1.1 would mangle: `1.10`, `010`, `no`, `1:30`, dates."""

    yaml_implicit_resolvers: dict[Any, Any] = {}
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        self.depth += 1
        if self.depth > limits.YAML_DEPTH:
            problem = f"nested deeper than the limit of {limits.YAML_DEPTH}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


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
        remedy = (
            "Indent with spaces, not tabs."
            if "'\\t'" in str(error.problem)
            else "Mend the YAML there."
        )
        raise BadInput(
            f"{origin}:{line}: {error.problem}.", files.invisible_fault(text) or remedy
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{origin}: {error}", "Mend the YAML there.") from error
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise BadInput(
            "\n".join(_explain(each, root, origin) for each in error.errors())
        ) from error


def _check_nodes(root: yaml.Node) -> None:
    """Refuses repeated keys, and aliases that expand without end."""
    pending, seen = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in keys:
                        problem = f"the key {key.value!r} is given twice"
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                    keys.add(key.value)
                pending += [key, value]
        seen += 1
        if seen + len(pending) > limits.YAML_NODES:
            problem = f"with its aliases, this is past the limit of {limits.YAML_NODES:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _explain(error: Any, root: yaml.Node, origin: str) -> str:
    path, cause = list(error["loc"]), error.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKey):
        path.append(cause.key)
    if cause:
        problem = str(cause)
    elif error["type"] == "missing":
        problem = "this key is required."
    else:
        expected = re.sub(r"valid dictionary.*", "mapping of keys to values", error["msg"])
        problem = f"{expected}, not {error['input']!r:.80}."
    where = ".".join(str(part) for part in path)
    return f"{origin}:{_line_of(root, path)}: {where + ': ' if where else ''}{problem}"


def _line_of(node: yaml.Node, path: Sequence[str | int]) -> int:
    line = node.start_mark.line
    for part in path:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(part):
                    node, line = value, key.start_mark.line
                    break
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part]
            line = node.start_mark.line
    return int(line) + 1
