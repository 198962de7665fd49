"""Damaged files are never read as data. `store verify` finds them, and can set them aside."""

import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import SetupError
from evalcluster.folders import open_folder
from tests.support.stores import (
    FOLDER_AND_S3,
    add_systems_and_run,
    part_paths,
    store_files,
    store_location,
)


def flip_bit(data, position, bit=1):
    return data[:position] + bytes([data[position] ^ bit]) + data[position + 1 :]


def truncate(data, position):
    return data[:position]


def test_damage_anywhere_in_a_part_is_found_and_never_read(make):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.run()
    (part,) = part_paths(folder)
    intact = part.read_bytes()

    @given(st.sampled_from([truncate, flip_bit]), st.integers(0, len(intact) - 1))
    def check(damage, position):
        part.write_bytes(damage(intact, position))
        for command in ("compare", "run"):
            output = folder.cli(command)
            assert output.status == 2
            assert f"{part.name} is damaged" in output.err
        output = folder.cli("store", "verify", "--json")
        assert output.status == 2
        assert [Path(key).name for key in output.json["damaged"]] == [part.name]

    check()


@pytest.mark.parametrize("on_s3", FOLDER_AND_S3)
def test_a_large_part_is_read_by_column_and_still_checked(make, request, simulator, on_s3):
    location = store_location(request, on_s3=on_s3)
    folder = make(queries=2, store=location)

    def long_reply(call):
        incompressible = random.Random(str(call.pair)).randbytes(200_000).hex()
        return json.dumps({"reasoning": incompressible, "grade": 1})

    simulator.text = long_reply
    folder.judge["max_tokens"] = 10**6
    result = folder.save().run()
    folder.study.store.compact()
    files = open_folder(location)
    (part,) = files.list("judgments")
    assert part.size > 3 << 20  # too large to be fetched whole
    assert folder.study.compare().systems == result.systems

    data = files.read(part.key)
    column = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(5)
    assert column.path_in_schema == "grade"
    files.write(part.key, flip_bit(data, column.data_page_offset - 1, bit=2))
    with pytest.raises(SetupError, match="is damaged"):
        folder.study.compare()


def test_a_damaged_json_record_is_found(make):
    folder = make(queries=1)
    folder.run()
    (pin,) = folder.path.glob("store/studies/test/pins/*")
    pin.write_text(pin.read_text().replace("0.0", "1.0"))
    assert "is damaged" in folder.cli("compare").err
    assert [Path(key).name for key in folder.study.store.verify().damaged] == [pin.name]


def test_a_damaged_checkpoint_definition_is_written_again(make):
    folder = make(queries=2)
    folder.run()
    (definition,) = folder.path.glob("store/checkpoints/*")
    intact = definition.read_text()
    definition.write_text(intact[:20])
    folder.add_system("new")
    assert folder.save().run().calls > 0
    assert definition.read_text() == intact


def test_damaged_files_can_be_set_aside_and_their_pairs_judged_again(make):
    folder = make(documents=40)
    result = add_systems_and_run(folder)
    damaged_part = part_paths(folder)[0]
    lost_rows = pq.read_metadata(damaged_part).num_rows
    damaged_part.write_bytes(b"")
    for table in folder.path.glob("store/studies/test/tables/pairs-*"):
        table.write_bytes(b"x")

    before = store_files(folder)
    assert folder.cli("store", "compact").status == 2
    assert store_files(folder) == before

    assert folder.cli("store", "verify", "--set-aside").status == 0
    rerun = folder.run()
    assert rerun.calls == lost_rows
    assert rerun.systems == result.systems
    assert folder.cli("store", "verify").status == 0
    assert "Damaged files may still hold the text" in folder.study.store.forget("d0").incomplete
