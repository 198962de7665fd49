"""A table's columns under the names of their roles, as ids, numbers and texts."""

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import TAG, Places, Shape
from evalcluster.inputs.sources import Source, refuse

IDS = ("query_id", "doc_id", "system", "variant")
NUMBERS = ("score", "distance", "rank", "grade", "number")


def named(table: pl.DataFrame, lines: pl.Series, places: Places, shape: Shape) -> pl.DataFrame:
    """Columns line, each role that was found and, if the shape has them, tags."""
    chosen = [lines.cast(pl.UInt32).alias("line")]
    for role, names in places.items():
        parts = pl.col(names).cast(pl.String).replace("", None)
        if len(names) == 1:
            column = table.get_column(names[0])
        elif role in shape.lists:
            column = table.select(pl.concat_list(parts).list.drop_nulls()).to_series()
        else:
            joined = pl.concat_str(parts, separator="\n\n", ignore_nulls=True)
            column = table.select(joined).to_series()
        chosen.append(column.alias(role))
    if shape.has_tags:
        used = {name for names in places.values() for name in names}
        chosen += [c.alias(TAG + c.name) for c in table if c.name and c.name not in used]
    return pl.DataFrame(chosen)


def typed(rows: pl.DataFrame, source: Source, lists: tuple[str, ...] = ()) -> pl.DataFrame:
    """A blank id or number becomes null. Lists of results and tags stay as they are."""
    for role, kind in rows.schema.items():
        if role == "line" or role.startswith(TAG):
            continue
        if kind.is_nested() or kind == pl.Object:
            if role in lists and isinstance(kind, pl.List | pl.Array):
                continue
            raise SetupError(f"{source.shown}: the {role} holds {kind}. Give single values.")
        if role in NUMBERS:
            rows = _numbers(rows, role, source)
        elif role in IDS or (kind.is_float() and role in ("query", "results")):
            rows = as_ids(rows, role, source)
        else:
            rows = rows.with_columns(pl.col(role).cast(pl.String))
    return rows


def as_ids(rows: pl.DataFrame, role: str, source: Source) -> pl.DataFrame:
    cell = pl.col(role)
    if rows.schema[role].is_float() and role not in ("system", "variant"):
        # pandas makes floats of whole numbers, and past these limits that loses digits.
        cell, exact = cell.fill_nan(None), 2**53 if rows.schema[role] == pl.Float64 else 2**24
        refuse(
            rows,
            (cell % 1 != 0) | (cell.abs() > exact),
            source,
            lambda row: f"the id is {row[role]}. Give a string or a whole number.",
        )
        cell = cell.cast(pl.Int64)
    cell = cell.cast(pl.String).str.strip_chars()
    rows = rows.with_columns(pl.when(cell != "").then(cell))
    refuse(
        rows,
        pl.col(role).str.contains(r"^\d[.,]\d+E\+\d\d$"),
        source,
        lambda row: (
            f"the id is {row[role]}, a long number that a spreadsheet has rounded. "
            "Export it again, with that column formatted as text."
        ),
    )
    return rows


def filled(rows: pl.DataFrame, role: str, source: Source) -> None:
    if rows[role].has_nulls():
        refuse(
            rows,
            pl.col(role).is_null(),
            source,
            lambda row: f"the {role}{_pair(row)} is blank. Fill it in, or drop the line.",
        )


def _numbers(rows: pl.DataFrame, role: str, source: Source) -> pl.DataFrame:
    cell = pl.col(role)
    if not rows.schema[role].is_numeric() and rows.schema[role] != pl.Boolean:
        cell = cell.cast(pl.String).str.strip_chars()
        cell = pl.when(cell != "").then(cell)
        if mark := source.settings.get("decimal"):
            cell = cell.str.replace_all(rf"[^\w{mark}+/#-]", "").str.replace(",", ".")
        elif _has_decimal_commas(rows.select(cell).to_series()):
            cell = cell.str.replace(",", ".")
    number = cell.cast(pl.Float64, strict=False) + 0.0  # -0.0 becomes 0.0

    def say(row: dict[str, object]) -> str:
        value = str(row[role])
        remedy = source.how_to_set('decimal = "," or "."')
        remedy = f" To say which mark is which, {remedy}." if "," in value else ""
        if value.startswith("["):
            remedy = source.how_to_set(f'{role} = ""')
            remedy = f" To take the results in their listed order, {remedy}."
        return f"the {role}{_pair(row)} is {value[:40]!r}, not a number such as 2 or 0.75.{remedy}"

    refuse(rows, cell.is_not_null() & number.is_nan().fill_null(True), source, say)
    return rows.with_columns(number.alias(role))


def _has_decimal_commas(cells: pl.Series) -> bool:
    """12,5 leaves no doubt, where 1,250 or a point in the same column does."""
    commas = cells.filter(cells.str.contains(",", literal=True))
    doubtful = commas.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+$").all()
    return not doubtful and not cells.str.contains(".", literal=True).any()


def _pair(row: dict[str, object]) -> str:
    query = row.get("query_id") or row.get("query")
    return f" for query {str(query)[:80]}" if query else ""
