"""The base of everything that lockstep stores or sends as JSON."""

from pydantic import BaseModel, ConfigDict


class Document(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,  # they would be written as null, which does not open again
        populate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )
