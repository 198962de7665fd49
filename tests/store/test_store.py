"""The store: its format, and status, verify, compact and forget."""

import json
import secrets
import shutil
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster import SetupError, Study
from evalcluster.grading.results import PoolCounts
from tests.support.docs import blocks
from tests.support.studies import Folder, judge_on

ROOT = Path(__file__).parents[2]


def parts(folder, table="judgments"):
    return sorted((folder.path / "store" / table).rglob("*.parquet"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.glob("store/**/*") if path.is_file()}


def grown(folder, times=3):
    """Leaves several parts."""
    for number in range(times):
        folder.add_system(f"added{number}")
        result = folder.save().run()
    return result


def all_text(folder):
    tables = (pq.ParquetFile(path).read().to_pylist() for path in parts(folder, "."))
    return str(
        [*tables, *(data for path, data in contents(folder).items() if path.suffix != ".parquet")]
    )


def test_the_documented_duckdb_query_reads_it(make, monkeypatch):
    folder = make()
    result = folder.run()
    (query,) = blocks("store.md", "sql")
    monkeypatch.chdir(folder.path)
    rows = duckdb.sql(query).fetchall()
    assert {row[0] for row in rows} == {result.checkpoint}
    assert {(query, text) for _, query, text, *_ in rows} == folder.text_pairs


def test_keys_and_definitions_are_as_documented(make):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.queries["q000"] = "cafe\u0301"
    (folder.save().path / "corpus.jsonl").write_text(
        '{"id": "d0", "title": "T", "text": "a\\r\\nb"}'
    )
    checkpoint = folder.run().checkpoint
    (row,) = folder.rows()
    assert (row["query_hash"], row["doc_hash"]) == (
        "45b8a3270caee896fbcc47b96fff2c2c",
        "da088cfddfc3b1a3e335c14343a97b41",
    )
    definition = json.loads((folder.path / f"store/checkpoints/{checkpoint}.json").read_text())
    assert set(definition) == {"model", "prompt", "scale", "schema", "temperature", "window"}


def test_a_damaged_definition_is_written_again(make):
    folder = make(queries=2)
    folder.run()
    (definition,) = folder.path.glob("store/checkpoints/*")
    whole = definition.read_text()
    definition.write_text(whole[:20])
    folder.add_system("new")
    assert folder.save().run().calls and definition.read_text() == whole


def test_a_store_of_format_1_opens_whole(tmp_path):
    """Users have stores like this one. It is never written anew."""
    study = Study(shutil.copytree(ROOT / "tests/stores/format-1", tmp_path / "study"))
    assert study.plan().pool == PoolCounts(20, 19, 0, 0, 1)
    assert study.store.verify().damaged == {}
    assert [failure.kind for failure in study.store.failures().failures] == ["refusal"]
    assert [check.pairs for check in study.drift_history().checks] == [19]
    shutil.rmtree(study.path.parent / "runs")  # now the snapshot must serve
    study.export(tmp_path / "now.qrels")
    assert (tmp_path / "now.qrels").read_text() == (study.path.parent / "out.qrels").read_text()


def test_files_are_written_once_and_texts_kept_once(make):
    folder = make(documents=40)
    folder.run()
    before = contents(folder)
    folder.run()
    assert contents(folder) == before
    grown(folder)
    assert before.items() < contents(folder).items()
    pooled = {text for pair in folder.text_pairs for text in pair}
    assert sorted(row["text"] for row in folder.rows("texts")) == sorted(pooled)
    assert len(list(folder.path.glob("store/studies/test/snapshots/*"))) == 4


def test_only_a_new_store_folder_hides_from_git(make):
    folder, in_place = make(queries=1), make(queries=1, folder="other", store=".")
    for study in (folder, in_place):
        study.run()
    subprocess.run(["git", "init", "-q"], cwd=folder.path, check=True)
    listed = subprocess.check_output(["git", "status", "--short"], cwd=folder.path, text=True)
    assert "corpus.jsonl" in listed
    assert "store" not in listed
    assert not (in_place.path / ".gitignore").exists()


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(-2, 2), st.sampled_from("!xyz~"), st.integers(0, 2)),
        unique_by=lambda row: row[1],
    )
)
def test_the_earliest_row_wins_then_the_lowest_id_and_compaction_keeps_all(
    tmp_path_factory, simulator, rivals
):
    folder = Folder(tmp_path_factory.mktemp("rows"), judge_on(simulator), 1, 1, 1, 1)
    folder.run()
    (part,) = parts(folder)
    table = pq.ParquetFile(part).read()
    rows = table.to_pylist()
    for seconds, name, grade in rivals:
        when = rows[0]["judged_at"] + timedelta(seconds=seconds)
        rows.append(rows[0] | {"id": name, "grade": grade, "judged_at": when})
        wider = pa.Table.from_pylist(rows[-1:], table.schema).append_column("later", [[name]])
        pq.write_table(wider, part.with_name(f"{ord(name)}.parquet"))
    expected = {("q000", "d0"): min(rows, key=lambda row: (row["judged_at"], row["id"]))["grade"]}
    assert folder.grades() == expected
    folder.study.store.compact()
    assert folder.grades() == expected
    assert {row["id"]: row.get("later") for row in folder.rows()} == {
        rows[0]["id"]: None,
        **{name: name for _, name, _ in rivals},
    }


def test_status_counts_each_row_once_with_its_spend(make, simulator):
    folder = make()
    simulator.fault = lambda call: "refusal" if call.pair == min(folder.text_pairs) else None
    folder.run()
    for part in parts(folder):
        part.with_name("copy" + part.name).write_bytes(part.read_bytes())
    (status,) = folder.cli("store", "status", "--json").json["checkpoints"]
    assert (status["judgments"], status["failed"]) == (len(folder.pairs) - 1, 1)
    assert status["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert status["checkpoint"] in folder.cli("store", "status").out


@pytest.mark.parametrize(
    "command", ["run", "plan", "store compact", "store forget d0", "store verify"]
)
def test_a_newer_format_is_refused_untouched(make, command):
    folder = make(queries=1)
    folder.run()
    (folder.path / "store/format.json").write_text('{"version": 2}')
    before, output = contents(folder), folder.cli(*command.split())
    assert (output.status, "Upgrade evalcluster" in output.err) == (2, True)
    assert contents(folder) == before


@given(st.data())
def test_damage_anywhere_in_a_part_is_found_and_never_read(tmp_path, simulator, data):
    folder = Folder(tmp_path, judge_on(simulator), queries=1, systems=1, depth=1, documents=1)
    folder.run()
    (part,) = parts(folder)
    whole = part.read_bytes()
    at = data.draw(st.integers(0, len(whole) - 1))
    part.write_bytes(
        whole[:at] + data.draw(st.sampled_from([b"", bytes([whole[at] ^ 1]) + whole[at + 1 :]]))
    )
    for command in ("compare", "run"):
        output = folder.cli(command)
        assert (output.status, f"{part.name} is damaged" in output.err) == (2, True)
    output = folder.cli("store", "verify", "--json")
    assert (output.status, [Path(key).name for key in output.json["damaged"]]) == (2, [part.name])
    part.write_bytes(whole)


def test_a_large_part_is_read_by_column_and_still_checked(make, simulator, s3):
    folder = make(queries=2, store=s3.new_store())
    simulator.text = lambda call: json.dumps({"reasoning": secrets.token_hex(200_000), "grade": 1})
    folder.judge["max_tokens"] = 10**6
    result = folder.save().run()
    folder.study.store.compact()
    prefix = folder.settings["store"].split("/")[-1] + "/judgments"
    (item,) = s3.client.list_objects_v2(Bucket="tests", Prefix=prefix)["Contents"]
    assert item["Size"] > 3 << 20
    assert folder.study.compare().systems == result.systems

    data = bytearray(s3.client.get_object(Bucket="tests", Key=item["Key"])["Body"].read())
    column = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(5)
    assert column.path_in_schema == "grade"
    data[column.data_page_offset - 1] ^= 2
    s3.client.put_object(Bucket="tests", Key=item["Key"], Body=bytes(data))
    with pytest.raises(SetupError, match="is damaged"):
        folder.study.compare()


def test_damaged_files_can_be_set_aside_and_their_pairs_bought_again(make):
    folder = make(documents=40)
    result = grown(folder)
    lost = pq.read_metadata(parts(folder)[0]).num_rows
    parts(folder)[0].write_bytes(b"")
    for table in folder.path.glob("store/studies/test/tables/pairs-*"):
        table.write_bytes(b"x")
    before = contents(folder)
    assert folder.cli("store", "compact").status == 2
    assert contents(folder) == before
    assert folder.cli("store", "verify", "--set-aside").status == 0
    again = folder.run()
    assert (again.calls, again.systems) == (lost, result.systems)
    assert folder.cli("store", "verify").status == 0
    assert "Damaged files may still hold the text" in folder.study.store.forget("d0").incomplete


@pytest.mark.parametrize("on_s3", [False, True])
def test_compaction_is_safe_beside_readers_and_writers(make, request, simulator, on_s3):
    store = {"store": request.getfixturevalue("s3").new_store()} if on_s3 else {}
    reader = make(documents=60, **store)
    expected = grown(reader).systems
    shared = {"store": store.get("store", "../study/store"), "name": "writer"}
    writer, done, problems = (
        make(folder="writer", queries=14, documents=60, **shared),
        threading.Event(),
        [],
    )

    def repeat(action):
        try:
            while not done.is_set():
                action()
        except Exception as error:
            problems.append(error)

    def read():
        assert reader.study.compare().systems == expected

    actions = (read, lambda: reader.study.store.compact(), lambda: reader.study.store.compact())
    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    for thread in threads:
        thread.start()
    try:
        grown(writer, 4)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    reader.study.store.compact()
    assert problems == []
    assert reader.study.store.status().checkpoints[0].parts == 1
    assert len(reader.rows()) == len(simulator.calls) == len(reader.text_pairs | writer.text_pairs)


def test_forget_removes_a_document_everywhere_and_keeps_its_grades(make, simulator):
    folder = make(depth=4, documents=4)
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic")
    folder.settings["judge"] = "main"
    simulator.fault = lambda call: "off-scale" if call.query == folder.queries["q000"] else None
    for version in ("Secret, first draft", "Secret, edited"):
        folder.documents["d1"] = folder.documents["d2"] = version
        folder.save().run(judge=["main", "claude"])
    before = folder.study.compare().systems
    (parts(folder, "texts")[0].parent / ".abandoned.tmp").write_text("Secret")
    assert all("Secret" in str(folder.rows(table)) for table in ("judgments", "failures", "texts"))

    assert folder.cli("store", "forget", "d1", "nobody").status == 2
    assert "Secret" in all_text(folder)
    assert folder.cli("store", "forget", "d1").status == 0
    assert "Secret" not in all_text(folder)
    assert folder.documents["d0"] in all_text(folder)
    assert folder.study.compare().systems == before

    folder.study.store.compact()
    simulator.fault = lambda call: "refusal"
    folder.run()
    assert "Secret" not in all_text(folder)


def test_forget_spares_another_studys_document_of_the_same_id_unless_asked(make):
    ours, theirs = make(depth=2, documents=2), make(folder="b", name="b", store="../study/store")
    theirs.documents["d1"] = "Their own words"
    for folder in (ours, theirs.save()):
        folder.run()
    assert "--all-studies" in ours.study.store.forget("d1").notes[0]
    assert "Their own words" in all_text(ours)
    ours.study.store.forget("d1", all_studies=True)
    assert "Their own words" not in all_text(ours)


def test_a_damaged_record_is_found_too(make):
    folder = make(queries=1)
    folder.run()
    (pin,) = folder.path.glob("store/studies/test/pins/*")
    pin.write_text(pin.read_text().replace("0.0", "1.0"))
    assert "is damaged" in folder.cli("compare").err
    assert [Path(key).name for key in folder.study.store.verify().damaged] == [pin.name]
