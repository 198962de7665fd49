"""Compaction is safe while other commands read, write and compact the same store."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalcluster.store import upkeep
from evalcluster.store.store import Store
from tests.support.stores import FOLDER_AND_S3, add_systems_and_run, store_location


def test_a_reader_finds_rows_that_are_compacted_after_it_listed_their_parts(make):
    folder = make(queries=2, documents=60)
    checkpoint = add_systems_and_run(folder, 2).checkpoint
    row_ids = sorted(row["id"] for row in folder.rows())
    store = Store(str(folder.path / "store"))
    reader = store.reader("judgments", checkpoint, ["id"])
    listed = reader.list_unread()
    upkeep.compact(store)
    assert not any((folder.path / "store" / entry.key).exists() for entry in listed)
    assert sorted(reader.new_rows(listed=listed)["id"]) == row_ids


@pytest.mark.parametrize("on_s3", FOLDER_AND_S3)
def test_compaction_is_safe_beside_readers_and_writers(make, request, simulator, on_s3):
    """The threads interleave freely, and every assertion must hold for any interleaving."""
    location = store_location(request, on_s3=on_s3)
    reader = make(documents=60, store=location)
    writer = make(folder="writer", name="writer", queries=14, documents=60, store=location)
    expected_scores = add_systems_and_run(reader).systems
    writer_is_done = threading.Event()

    def read():
        assert reader.study.compare().systems == expected_scores

    def compact():
        reader.study.store.compact()

    def repeat(action):
        action()
        while not writer_is_done.is_set():
            action()

    with ThreadPoolExecutor(3) as threads:
        loops = [threads.submit(repeat, action) for action in (read, compact, compact)]
        try:
            add_systems_and_run(writer, 4)
        finally:
            writer_is_done.set()
        for loop in loops:
            loop.result()

    compact()
    assert reader.study.store.status().checkpoints[0].parts == 1
    distinct_pairs = len(reader.text_pairs | writer.text_pairs)
    assert len(reader.rows()) == distinct_pairs
    assert len(simulator.calls) == distinct_pairs
