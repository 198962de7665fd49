"""`store compact` and `store status`, above all on stores where a pair has several rows."""

import shutil
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.stores import part_paths

# Further judgments of a pair. Real ids sort between "!" and "x".
EXTRA_JUDGMENTS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.sampled_from("!xyz~"),
            "seconds_later": st.integers(-2, 2),
            "grade": st.integers(0, 2),
        }
    ),
    unique_by=lambda judgment: judgment["id"],
)


def test_the_earliest_row_counts_then_the_lowest_id_and_compaction_keeps_all(make, tmp_path):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.run()
    (part,) = part_paths(folder)
    table = pq.ParquetFile(part).read()
    (original,) = table.to_pylist()
    store = folder.path / "store"
    backup = shutil.copytree(store, tmp_path / "backup")

    @settings(max_examples=15)
    @given(EXTRA_JUDGMENTS)
    def check(extras):
        shutil.rmtree(store)
        shutil.copytree(backup, store)
        rows = [original]
        for extra in extras:
            judged_at = original["judged_at"] + timedelta(seconds=extra["seconds_later"])
            row = original | {"id": extra["id"], "grade": extra["grade"], "judged_at": judged_at}
            rows.append(row)
            # Each also has a column that a later version might add, which compaction must keep.
            wider = pa.Table.from_pylist([row], table.schema).append_column("added", [[row["id"]]])
            pq.write_table(wider, part.with_name(f"{ord(row['id'])}.parquet"))
        winner = min(rows, key=lambda row: (row["judged_at"], row["id"]))
        expected_grades = {("q000", "d0"): winner["grade"]}

        assert folder.grades() == expected_grades
        folder.study.store.compact()
        assert folder.grades() == expected_grades
        expected_added = {original["id"]: None} | {extra["id"]: extra["id"] for extra in extras}
        assert {row["id"]: row.get("added") for row in folder.rows()} == expected_added

    check()


def test_status_counts_each_row_and_its_cost_once(make, simulator):
    folder = make()
    refused = min(folder.text_pairs)
    simulator.fault = lambda call: "refusal" if call.pair == refused else None
    folder.run()
    for part in part_paths(folder):
        shutil.copy(part, part.with_name(f"copy{part.name}"))
    (status,) = folder.cli("store", "status", "--json").json["checkpoints"]
    assert status["judgments"] == len(folder.pairs) - 1
    assert status["failed"] == 1
    assert status["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert status["checkpoint"] in folder.cli("store", "status").out
