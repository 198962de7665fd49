"""The base classes of everything that a command returns."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from evalcluster.display.notebook import as_html
from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import SetupError, counted, suggest
from evalcluster.results.tables import tables

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

Interval = tuple[float, float]

# Exit statuses.
DONE, ALARM, BAD_INPUT, INCOMPLETE = 0, 1, 2, 3


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a command returns. Its fields are also its JSON, so their names are public.

    A subclass adds fields and writes `show_body`. The JSON, the data frames and the notebook view
    all follow from those two.
    """

    notes: list[str] = field(default_factory=list)
    incomplete: str | None = None  # why the command did not finish, and what to do about it

    # A result's main table is the first of these that it has, or else its first table.
    main_tables: ClassVar[tuple[str, ...]] = ("systems", "deltas", "checks")

    @property
    def exit_status(self) -> int:
        """The status that the command line exits with."""
        return INCOMPLETE if self.incomplete else DONE

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that `--json` prints."""
        return asdict(self)

    @property
    def table_names(self) -> list[str]:
        """The names that `to_polars`, `to_arrow` and `to_pandas` accept."""
        return list(tables(self))

    def to_polars(self, table: str | None = None) -> "pl.DataFrame":
        """Returns the main table, or another of `table_names`, as a Polars frame."""
        import polars as pl

        by_name = tables(self)
        table = table or next(name for name in (*self.main_tables, *by_name) if name in by_name)
        if table not in by_name:
            raise SetupError(f"This result has no table {table}. {suggest(table, by_name)}")
        return pl.DataFrame(by_name[table].columns(), strict=False)

    def to_arrow(self, table: str | None = None) -> "pa.Table":
        """Returns the same as `to_polars`, as an Arrow table."""
        return self.to_polars(table).to_arrow()

    def to_pandas(self, table: str | None = None) -> Any:
        """Returns the same as `to_polars`, as a pandas frame. You must install pandas yourself."""
        return self.to_polars(table).to_pandas()

    def show(self, out: Terminal) -> None:
        """Prints the whole result: its body, what it cost, its notes and what is unfinished."""
        self.show_body(out)
        self.show_cost(out)
        self.show_remarks(out)

    def show_body(self, out: Terminal) -> None:
        """Prints what is particular to this kind of result."""
        raise NotImplementedError(f"{type(self).__name__} needs a show_body method.")

    def show_cost(self, out: Terminal) -> None:
        """Prints what the command spent. Only results of commands that call a judge do."""

    def show_failures(self, out: Terminal) -> None:
        """Prints the pairs that failed. Only results that cover a pool do."""

    def show_remarks(self, out: Terminal) -> None:
        """Prints the notes, the failed pairs, and why the result is incomplete if it is."""
        out.notes(self.notes)
        self.show_failures(out)
        if self.incomplete:
            out.say(f"Incomplete: {self.incomplete}", "bold red")

    def _repr_html_(self) -> str:
        return as_html(self.show)


@dataclass(frozen=True, kw_only=True)
class Spent(Result):
    """The result of a command that may have called a judge."""

    calls: int
    estimate_usd: float | None  # None when a price is unknown
    cost_usd: float | None

    def show_cost(self, out: Terminal) -> None:
        show_spent(out, self.calls, self.cost_usd)


def show_spent(out: Terminal, calls: int, cost_usd: float | None) -> None:
    """Prints what a command's calls cost, if it made any."""
    if calls:
        out.say(f"Spent {dollars(cost_usd)} on {counted(calls, 'call')}.")


def fields_of(*parts: Result) -> dict[str, Any]:
    """Returns the fields of smaller results, to pass on to a subclass of their types.

    Where two parts have the same field, the later one counts. `notes` and `incomplete` are left
    out, since the larger result must decide those itself:

        Comparison(**fields_of(leaderboard, coverage), notes=leaderboard.notes)
    """
    values = {item.name: getattr(part, item.name) for part in parts for item in fields(part)}
    del values["notes"], values["incomplete"]
    return values
