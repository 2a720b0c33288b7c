from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """A typed value that can be written as JSON, always with all of its fields."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)
