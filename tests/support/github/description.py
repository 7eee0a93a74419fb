"""GitHub's official description of its REST API, as a router and a validator."""

import json
import re
from functools import cache, lru_cache

from jsonschema import Draft4Validator

from tests.support.tools import npm_file

PACKAGE, FILE = "@octokit/openapi@24.0.0", "generated/api.github.com.json"


class Operation:
    def __init__(self, method, path, described):
        self.name, self.method = described["operationId"], method.upper()
        self.pattern = re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path))
        self._described = _inlined(described)

    def check_request(self, query, body):
        parameters = self._described.get("parameters", [])
        known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, text in query.items():
            assert name in known, f"{self.name} takes no parameter {name}"
            is_text = known[name].get("type") == "string"
            Draft4Validator(known[name]).validate(text if is_text else json.loads(text))
        if self.method != "GET":
            schema = _json_schema(self._described.get("requestBody", {}))
            _completed(schema, body)
            Draft4Validator(schema).validate(body)

    def reply(self, status, value):
        """`value`, with whatever else the description requires, validated and encoded."""
        return _encoded(self, status, json.dumps(value))

    def schema(self, status):
        return _json_schema(self._described["responses"][str(status)])


@lru_cache(maxsize=4096)
def _encoded(operation, status, sparse):
    value = _completed(operation.schema(status), json.loads(sparse))
    Draft4Validator(operation.schema(status)).validate(value)
    return json.dumps(value).encode()


@cache
def operations(names):
    found = [
        Operation(method, path, described)
        for path, methods in _description()["paths"].items()
        for method, described in methods.items()
        if described["operationId"] in names
    ]
    assert {each.name for each in found} == names
    return found


@cache
def _description():
    return json.loads(npm_file(PACKAGE, FILE).read_bytes())


def _json_schema(part):
    return part.get("content", {}).get("application/json", {}).get("schema", {"properties": {}})


def _inlined(node):
    """JSON Schema without references, from OpenAPI 3.0."""
    if isinstance(node, list):
        return [_inlined(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _referred(node["$ref"])
    plain = {key: _inlined(value) for key, value in node.items() if key != "examples"}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


@cache
def _referred(reference):
    _, section, kind, name = reference.split("/")
    return _inlined(_description()[section][kind][name])


_ABSENT = object()
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


def _fitting(options, value):
    """The first, unless one is for the value's `type`, as each kind of rule is."""
    for option in options if isinstance(value, dict) and "type" in value else ():
        kind = option.get("allOf", [option])[0].get("properties", {}).get("type", {})
        if kind.get("enum") == [value["type"]]:
            return option
    return options[0]


def _completed(schema, value=_ABSENT):
    """Fills in what is required with blanks, and refuses a field that is not described."""
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        if value is _ABSENT and {"type": "null"} in options:
            return None
        return _completed(_fitting(options, value), value)
    if value is _ABSENT:
        value = schema["enum"][0] if "enum" in schema else _BLANKS[schema.get("type", "object")]
    if isinstance(value, list):
        return [_completed(schema.get("items", {}), each) for each in value]
    if isinstance(value, dict) and "properties" in schema:
        fields = schema["properties"]
        assert value.keys() <= fields.keys(), f"{value.keys() - fields.keys()} is not described"
        names = dict.fromkeys([*value, *schema.get("required", [])])
        return {name: _completed(fields.get(name, {}), value.get(name, _ABSENT)) for name in names}
    return value
