"""The base of everything that lockstep stores or sends as JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler


def _stop_at_first_fault(schema: object) -> None:
    """A result of a few MiB can hold millions of faults, and a list of them takes gigabytes."""
    if isinstance(schema, dict):
        if schema.get("type") in ("tuple", "list", "dict"):
            schema["fail_fast"] = True
        schema = [part for key, part in schema.items() if key != "default"]
    if isinstance(schema, list):
        for part in schema:
            _stop_at_first_fault(part)


class Document(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,  # they would be written as null, which does not open again
        populate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        _stop_at_first_fault(schema := handler(source))
        return schema
