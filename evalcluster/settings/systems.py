"""`[systems.NAME]`: a system's run and attributes, or how it fuses other systems."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evalcluster.settings.validation import Amount, SettingsTable, Text

_FUSION_KEYS = {"fuse", "method", "k", "normalise", "weights", "sweep"}
# The keys that say how a system is derived: by fusing others, or by rewriting the queries.
DERIVED_KEYS = {*_FUSION_KEYS, "queries"}
_Share = Annotated[float, Field(ge=0, le=1)]


class SystemSettings(SettingsTable):
    """The settings of one system, or with `sweep` of a series of hybrids."""

    run: Text | None = None
    queries: Text | None = None  # a file of the queries as this system rewrote them
    attributes: dict[str, bool | int | float | str] = {}

    # A hybrid has no run file. Its run is made by fusing those of other systems.
    fuse: Annotated[list[Text], Field(min_length=2)] | None = None
    method: Literal["rrf", "weighted"] = "rrf"
    k: Annotated[int, Field(ge=0, le=10**6)] = 60
    normalise: Literal["min-max", "z-score", "max", "sum"] = "min-max"
    weights: list[Annotated[Amount, Field(le=10**6)]] | None = None
    sweep: Annotated[list[_Share], Field(min_length=1, max_length=101)] | None = None

    @model_validator(mode="after")
    def _check_fusion(self) -> Self:
        """Checks that only a hybrid has fusion settings, and that they fit together."""
        keys = self.model_fields_set
        if not self.fuse:
            if misplaced := keys & _FUSION_KEYS:
                raise ValueError(f'{min(misplaced)} is for a hybrid. Add fuse = ["ONE", "OTHER"].')
            return self
        if misplaced := keys & {"run", "queries"}:
            key = min(misplaced)
            raise ValueError(f"a hybrid has no {key} of its own. Remove {key} or fuse.")
        if self.method == "rrf" and "normalise" in keys:
            raise ValueError('normalise needs method = "weighted".')
        if self.method == "weighted" and "k" in keys:
            raise ValueError('k needs method = "rrf".')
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
        """Returns the fusion weights of each hybrid that the table `name` defines, by its name.

        A sweep defines one hybrid for each of its weights, and a plain system defines none.
        """
        if not self.fuse:
            return {}
        if self.sweep:
            return {f"{name}-{share:.10g}": [share, round(1 - share, 10)] for share in self.sweep}
        default_weight = 1 if self.method == "rrf" else 1 / len(self.fuse)
        return {name: self.weights or [default_weight] * len(self.fuse)}

    def attributes_by_system(self, name: str) -> dict[str, dict[str, Any]]:
        """Returns the attributes of each system that the table `name` defines, by its name.

        A hybrid also gets `method`, and as `weight` the share of the first system that it fuses.
        """
        if not self.fuse:
            return {name: self.attributes}
        attributes = {}
        for hybrid, weights in self.hybrids(name).items():
            first_share = round(weights[0] / sum(weights), 10)
            attributes[hybrid] = {"method": self.method, "weight": first_share} | self.attributes
        return attributes
