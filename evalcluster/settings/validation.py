"""Reads TOML into strict pydantic models, with errors that name the file and the key."""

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
from pydantic_core import ErrorDetails

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.files import read_utf8
from evalcluster.inputs.sources import shown

_MAX_PROBLEMS_SHOWN = 5


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


# A string that is not empty and has no NUL character.
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
# A list of such strings. A single string stands for a list of one.
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0)]


class SettingsTable(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        """Refuses an unknown key, and suggests the nearest known one."""
        if isinstance(table, dict):
            for key in table:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key}. {suggest(key, cls.model_fields)}")
        return table


T = TypeVar("T", bound=SettingsTable)


def read_toml(location: str, model: type[T]) -> T:
    """Returns a TOML file as an instance of `model`."""
    return validated(load_toml(location), model, location)


def load_toml(location: str) -> dict[str, Any]:
    """Returns a TOML file as a dictionary, whose keys and values are not yet checked."""
    try:
        return tomllib.loads(read_utf8(location))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(
            f"{shown(location)}: not valid TOML: {error}. Text goes in straight quotes, and paths "
            "take forward slashes."
        ) from None


def validated(table: dict[str, Any], model: type[T], location: str) -> T:
    """Returns `table` as an instance of `model`, or raises a SetupError that names `location`."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        lines = []
        for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]:
            key = ".".join(map(str, problem["loc"]))
            # Values are left out of the message: one might be an API key pasted in by mistake.
            parts = [shown(location), key, _describe_problem(problem)]
            lines.append(": ".join(part for part in parts if part))
        raise SetupError("\n".join(lines)) from None


def _describe_problem(problem: ErrorDetails) -> str:
    """Returns one of pydantic's errors as a sentence for the user."""
    if problem["type"] == "missing":
        return "is missing. Add it."
    if problem["type"] == "model_type":
        return "expected a table, such as [judges.NAME] or price = { input = 1, output = 4 }."
    message = problem["msg"].removeprefix("Value error, ")
    if message.endswith("?"):
        return message
    return message.rstrip(".") + "."
