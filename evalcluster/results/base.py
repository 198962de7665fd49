from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from evalcluster.errors import SetupError, suggest
from evalcluster.results.tables import tables

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

Interval = tuple[float, float]

DONE, ALARM, BAD_INPUT, INCOMPLETE = 0, 1, 2, 3


@dataclass(frozen=True, kw_only=True)
class Result:
    notes: list[str] = field(default_factory=list)
    incomplete: str | None = None  # why, and what to do

    # A result's main table is the first of these that it has, or else its first.
    main_tables: ClassVar[tuple[str, ...]] = ("systems", "deltas", "checks")
    html_form: ClassVar[Callable[["Result"], str]]  # set by `api`, which can reach `report`

    @property
    def exit_status(self) -> int:
        return INCOMPLETE if self.incomplete else DONE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def table_names(self) -> list[str]:
        return list(tables(self))

    def to_polars(self, table: str | None = None) -> "pl.DataFrame":
        """The main table, or another of `table_names`."""
        import polars as pl

        found = tables(self)
        table = table or next(name for name in (*self.main_tables, *found) if name in found)
        if table not in found:
            raise SetupError(f"This result has no table {table}. {suggest(table, found)}")
        return pl.DataFrame(found[table].columns(), strict=False)

    def to_arrow(self, table: str | None = None) -> "pa.Table":
        return self.to_polars(table).to_arrow()

    def to_pandas(self, table: str | None = None) -> Any:
        """Needs pandas, which evalcluster does not install."""
        return self.to_polars(table).to_pandas()

    def _repr_html_(self) -> str:
        return self.html_form()


@dataclass(frozen=True, kw_only=True)
class Spent(Result):
    calls: int
    estimate_usd: float | None  # None when a price is unknown
    cost_usd: float | None


R = TypeVar("R", bound=Result)


def combined(kind: type[R], *parts: Result, **fields: Any) -> R:
    """A result made of smaller ones. Later parts win, and `fields` over them all."""
    return kind(**{key: value for part in parts for key, value in vars(part).items()} | fields)
