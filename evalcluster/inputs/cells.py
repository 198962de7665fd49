"""Renames a table's columns for their roles, and converts their cells to ids, numbers and texts."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import ID_ROLES, NUMBER_ROLES, TAG, Shape
from evalcluster.inputs.roles import RoleColumns, require_columns
from evalcluster.inputs.sources import Source, refuse_rows

Frames = Iterator[pl.DataFrame]


def from_batches(batches: Iterable[pl.DataFrame], source: Source, shape: Shape) -> Frames:
    """Turns batches of rows, with the user's own column names, into what `read_table` yields."""
    first_line = 1
    for batch in batches:
        if batch.height:
            role_columns = require_columns(batch.columns, shape, source, source.shown)
            lines = pl.int_range(first_line, first_line + batch.height, eager=True)
            rows = select_roles(batch, lines, role_columns, shape)
            yield convert_cells(rows, source, shape.list_roles)
            first_line += batch.height


def select_roles(
    table: pl.DataFrame, lines: pl.Series, role_columns: RoleColumns, shape: Shape
) -> pl.DataFrame:
    """Returns the column `line`, a column for each role and, if the shape has them, the tags.

    Several columns of one role become a list of results, or else one text in paragraphs.
    """
    selected = [lines.cast(pl.UInt32).alias("line")]
    for role, names in role_columns.items():
        parts = pl.col(names).cast(pl.String).replace("", None)
        if len(names) == 1:
            column = table.get_column(names[0])
        elif role in shape.list_roles:
            column = table.select(pl.concat_list(parts).list.drop_nulls()).to_series()
        else:
            joined = pl.concat_str(parts, separator="\n\n", ignore_nulls=True)
            column = table.select(joined).to_series()
        selected.append(column.alias(role))
    if shape.has_tags:
        used = {name for names in role_columns.values() for name in names}
        for column in table:
            if column.name and column.name not in used:
                selected.append(column.alias(TAG + column.name))
    return pl.DataFrame(selected)


def convert_frames(frames: Iterable[pl.DataFrame], source: Source, shape: Shape) -> Frames:
    """Converts the cells of each frame that has rows."""
    return (convert_cells(frame, source, shape.list_roles) for frame in frames if frame.height)


def convert_cells(
    rows: pl.DataFrame, source: Source, list_roles: tuple[str, ...] = ()
) -> pl.DataFrame:
    """Gives each role's column its type: Float64 for a number, and String for anything else.

    A blank id or number becomes null. Tags, and lists in the `list_roles`, stay as they are.
    """
    for role, dtype in rows.schema.items():
        if role == "line" or role.startswith(TAG):
            continue
        if dtype.is_nested() or dtype == pl.Object:
            if role in list_roles and isinstance(dtype, pl.List | pl.Array):
                continue
            raise SetupError(f"{source.shown}: the {role} holds {dtype}. Give single values.")
        if role in NUMBER_ROLES:
            rows = _convert_numbers(rows, role, source)
        elif role in ID_ROLES or (dtype.is_float() and role in ("query", "results")):
            rows = convert_ids(rows, role, source)
        else:
            rows = rows.with_columns(pl.col(role).cast(pl.String))
    return rows


def convert_ids(rows: pl.DataFrame, role: str, source: Source) -> pl.DataFrame:
    """Converts a column to stripped strings. Refuses ids that have lost digits as numbers."""
    cell = pl.col(role)
    dtype = rows.schema[role]
    if dtype.is_float() and role not in ("system", "variant"):
        # pandas makes floats of whole numbers, and past these limits that loses digits.
        largest_exact = 2**53 if dtype == pl.Float64 else 2**24
        cell = cell.fill_nan(None)
        refuse_rows(
            rows,
            (cell % 1 != 0) | (cell.abs() > largest_exact),
            source,
            lambda row: f"the id is {row[role]}. Give a string or a whole number.",
        )
        cell = cell.cast(pl.Int64)
    rows = rows.with_columns(_stripped_or_null(cell))
    refuse_rows(
        rows,
        pl.col(role).str.contains(r"^\d[.,]\d+E\+\d\d$"),
        source,
        lambda row: (
            f"the id is {row[role]}, a long number that a spreadsheet has rounded. "
            "Export it again, with that column formatted as text."
        ),
    )
    return rows


def require_filled(rows: pl.DataFrame, role: str, source: Source) -> None:
    """Refuses a table with a blank cell in this column."""
    if rows[role].has_nulls():
        refuse_rows(
            rows,
            pl.col(role).is_null(),
            source,
            lambda row: f"the {role}{_for_query(row)} is blank. Fill it in, or drop the line.",
        )


def _stripped_or_null(cell: pl.Expr) -> pl.Expr:
    text = cell.cast(pl.String).str.strip_chars()
    return pl.when(text != "").then(text)


def _convert_numbers(rows: pl.DataFrame, role: str, source: Source) -> pl.DataFrame:
    """Converts a column to floats, with decimal commas if the settings or the cells say so."""
    cell = pl.col(role)
    if not rows.schema[role].is_numeric() and rows.schema[role] != pl.Boolean:
        cell = _stripped_or_null(cell)
        if mark := source.settings.get("decimal"):
            # Drops whatever separates the thousands.
            cell = cell.str.replace_all(rf"[^\w{mark}+/#-]", "").str.replace(",", ".")
        elif _has_decimal_commas(rows.select(cell).to_series()):
            cell = cell.str.replace(",", ".")
    number = cell.cast(pl.Float64, strict=False) + 0.0  # -0.0 becomes 0.0
    is_bad = cell.is_not_null() & number.is_nan().fill_null(True)
    refuse_rows(rows, is_bad, source, lambda row: _describe_bad_number(row, role, source))
    return rows.with_columns(number.alias(role))


def _describe_bad_number(row: dict[str, Any], role: str, source: Source) -> str:
    value = str(row[role])
    problem = f"the {role}{_for_query(row)} is {value[:40]!r}, not a number such as 2 or 0.75."
    if value.startswith("["):
        remedy = source.how_to_set(f'{role} = ""')
        return f"{problem} To take the results in their listed order, {remedy}."
    if "," in value:
        remedy = source.how_to_set('decimal = "," or "."')
        return f"{problem} To say which mark is which, {remedy}."
    return problem


def _has_decimal_commas(cells: pl.Series) -> bool:
    """Returns whether the commas in a column can only be decimal marks.

    12,5 leaves no doubt. 1,250 does, and so does a point anywhere in the same column.
    """
    with_commas = cells.filter(cells.str.contains(",", literal=True))
    may_be_thousands = with_commas.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+$").all()
    return not may_be_thousands and not cells.str.contains(".", literal=True).any()


def _for_query(row: dict[str, Any]) -> str:
    """Returns the words that name a row's query in a message, if it has one."""
    query = row.get("query_id") or row.get("query")
    return f" for query {str(query)[:80]}" if query else ""
