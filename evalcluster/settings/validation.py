"""TOML read into strict models, with errors that name the key."""

import tomllib
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.files import whole
from evalcluster.inputs.sources import shown

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Texts = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0)]


class SettingsTable(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key}. {suggest(key, cls.model_fields)}")
        return given


T = TypeVar("T", bound=SettingsTable)


def read_toml(location: str, model: type[T]) -> T:
    return validated(load_toml(location), model, location)


def load_toml(location: str) -> dict[str, Any]:
    try:
        return tomllib.loads(whole(location))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(
            f"{shown(location)}: not valid TOML: {error}. Text goes in straight quotes, and paths "
            "take forward slashes."
        ) from None


def validated(table: dict[str, Any], model: type[T], location: str) -> T:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # Values are left out of the message: one might be a key pasted in by mistake.
        problems = [
            ": ".join(filter(None, [shown(location), ".".join(map(str, item["loc"])), _said(item)]))
            for item in error.errors()[:5]
        ]
        raise SetupError("\n".join(problems)) from None


def _said(problem: Any) -> str:
    if problem["type"] == "missing":
        return "is missing. Add it."
    if problem["type"] == "model_type":
        return "expected a table, such as [judges.NAME] or price = { input = 1, output = 4 }."
    message: str = problem["msg"].removeprefix("Value error, ")
    return message.rstrip(".") + "." * (not message.endswith("?"))
