"""`[systems.NAME]`: a system's run and attributes, or how it is made of others."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evalcluster.settings.validation import Amount, SettingsTable, Text

_FUSION = {"fuse", "method", "k", "normalise", "weights", "sweep"}
DERIVED = {*_FUSION, "queries"}
Share = Annotated[float, Field(ge=0, le=1)]


class SystemSettings(SettingsTable):
    run: Text | None = None
    queries: Text | None = None  # as this system rewrote them
    attributes: dict[str, bool | int | float | str] = {}

    fuse: Annotated[list[Text], Field(min_length=2)] | None = None
    method: Literal["rrf", "weighted"] = "rrf"
    k: Annotated[int, Field(ge=0, le=10**6)] = 60
    normalise: Literal["min-max", "z-score", "max", "sum"] = "min-max"
    weights: list[Annotated[Amount, Field(le=10**6)]] | None = None
    sweep: Annotated[list[Share], Field(min_length=1, max_length=101)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if not self.fuse:
            for key in sorted(given & _FUSION):
                raise ValueError(f'{key} is for a hybrid. Add fuse = ["ONE", "OTHER"].')
            return self
        for key in sorted(given & {"run", "queries"}):
            raise ValueError(f"a hybrid has no {key} of its own. Remove {key} or fuse.")
        key, method = ("normalise", "weighted") if self.method == "rrf" else ("k", "rrf")
        if key in given:
            raise ValueError(f'{key} needs method = "{method}".')
        if len(set(self.fuse)) < len(self.fuse):
            raise ValueError("fuse names a system twice.")
        if self.sweep and (self.weights or len(self.fuse) != 2):
            raise ValueError("sweep lists the first of two systems' weights, in place of weights.")
        if self.weights is not None and (
            len(self.weights) != len(self.fuse) or not any(self.weights)
        ):
            raise ValueError("weights needs one for each system in fuse, not all 0.")
        return self

    def hybrids(self, name: str) -> dict[str, list[float]]:
        """The weights of each system that this table defines, if it fuses others."""
        if not self.fuse:
            return {}
        if self.sweep:
            return {f"{name}-{w:.10g}": [w, round(1 - w, 10)] for w in self.sweep}
        equal = 1 if self.method == "rrf" else 1 / len(self.fuse)
        return {name: self.weights or [equal] * len(self.fuse)}

    def described(self, name: str) -> dict[str, dict[str, Any]]:
        """The attributes of each system that this table defines. `weight` is the first's share."""
        return {
            hybrid: {"method": self.method, "weight": round(weights[0] / sum(weights), 10)}
            | self.attributes
            for hybrid, weights in self.hybrids(name).items()
        } or {name: self.attributes}
