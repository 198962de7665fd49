"""Every result can become data frames, and a table in a notebook."""

from html.parser import HTMLParser

import pytest

from evalcluster import SetupError, Study
from tests.simulator import Simulator
from tests.support.labelled import LabelledFolder
from tests.support.studies import Folder, judge_on, scores_by_system

SCRIPT = "<script>alert(1)</script>"
HOSTILE = f"{SCRIPT}\x1b[31m"
SHOW_HOSTILE_TEXT = ("by_tag", "by_attribute", "versus")
COMMANDS = ("plan", "run", "health", "store_status", *SHOW_HOSTILE_TEXT)


class ParsedHtml(HTMLParser):
    """The tags and the text of an HTML fragment."""

    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each command's result, on a study with hostile text in its queries, tags and attributes."""
    with Simulator() as simulator:
        folder = Folder(tmp_path_factory.mktemp("study"), judge_on(simulator))
        sizes = {"s0": HOSTILE, "s1": 2}
        folder.settings["systems"] = {s: {"attributes": {"size": n}} for s, n in sizes.items()}
        folder.queries = {query: f"{text} {HOSTILE}" for query, text in folder.queries.items()}
        folder.save().write_tags({"kind": dict.fromkeys(list(folder.queries)[:5], HOSTILE)})
        study = folder.study
        return {
            "plan": study.plan(),
            "run": folder.run(),
            "health": study.health(),
            "store_status": study.store.status(),
            "by_tag": study.by_tag(),
            "by_attribute": study.by_attribute(),
            "versus": study.versus("s0", "s1"),
        }


@pytest.mark.parametrize("command", COMMANDS)
def test_a_notebook_gets_tables_in_which_text_stays_text(results, command):
    html = ParsedHtml(results[command]._repr_html_())
    assert "table" in html.tags
    assert html.tags <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert "\x1b" not in html.text
    assert (SCRIPT in html.text) == (command in SHOW_HOSTILE_TEXT)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_list_of_records_in_the_json_is_a_table_with_those_rows(results, command):
    result = results[command]
    record_lists = {
        name: value
        for name, value in result.to_dict().items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    assert record_lists
    assert {*record_lists, "summary"} <= set(result.table_names)
    assert result.to_polars().height > 0
    for name, records in record_lists.items():
        for rows in (result.to_polars(name).to_dicts(), result.to_arrow(name).to_pylist()):
            for row, record in zip(rows, records, strict=True):
                # Nested values are spread over other columns or tables.
                plain = {k: v for k, v in record.items() if isinstance(v, str | int | float)}
                assert plain
                assert {column: row[column] for column in plain} == plain


@pytest.mark.parametrize("command", COMMANDS)
def test_every_table_converts_even_if_it_is_empty(results, command):
    for name in results[command].table_names:
        assert results[command].to_arrow(name).column_names, name


def test_scores_and_intervals_are_spread_over_columns(results):
    run = results["run"]
    row = run.to_polars().row(0, named=True)
    leader = run.systems[0]
    assert (row["name"], row["nDCG@5"]) == (leader.name, leader.scores["nDCG@5"])
    assert (row["intervals.P@5.low"], row["intervals.P@5.high"]) == leader.intervals["P@5"]
    assert run.to_polars("summary")["pool.judged"].item() == run.pool.judged > 0
    assert run.to_polars("failures")["doc_id"].is_empty()


def test_a_nested_list_is_a_table_led_by_its_parents_keys(results):
    assert results["by_tag"].to_polars("slices.systems").columns[:3] == ["tag", "value", "name"]
    assert results["versus"].to_polars("differing.documents").height == 5 * 10


def test_an_unknown_table_gets_a_suggestion(results):
    with pytest.raises(SetupError, match="Did you mean systems"):
        results["run"].to_polars("system")


def test_scores_by_query_in_pandas(tmp_path):
    pytest.importorskip("pandas")
    folder = LabelledFolder(tmp_path)
    result = Study.score(folder.path / "qrels", folder.path / "runs/*", "P@5", per_query=True)
    means = result.to_pandas("per_query").groupby("name")["P@5"].mean()
    assert means.to_dict() == pytest.approx(scores_by_system(result))
