"""The `local` judge, with a real cross-encoder."""

import shutil

import pytest

from evalcluster import SetupError
from tests.support.cross_encoder import MODEL, downloaded_weights
from tests.support.studies import finish

pytestmark = pytest.mark.slow

ANSWER = "Paris is the capital of France and its largest city."
FILLER = "Knead the dough for ten minutes, and then let it rest in a warm place. "


@pytest.fixture(scope="module")
def weights():
    return downloaded_weights()


@pytest.fixture
def folder(make, weights):
    """One query, with an answer, an unrelated text, an answer after a long text, and no text."""
    folder = make({"provider": "local"}, queries=1, systems=1, depth=4, documents=4)
    folder.queries["q000"] = "what is the capital of France"
    texts = [ANSWER, FILLER, FILLER * 100 + ANSWER, ""]
    folder.documents = {f"d{n}": text for n, text in enumerate(texts)}
    return folder.save()


def test_it_grades_by_the_models_score_and_reads_a_long_text_to_its_end(folder, weights):
    import transformers

    result = folder.run()
    rows = {row["doc_id"]: row for row in folder.rows()}
    assert (rows["d0"]["grade"], rows["d1"]["grade"], rows["d3"]["grade"]) == (2, 0, 0)
    assert rows["d2"]["windows"] > 3
    assert rows["d2"]["score"] > rows["d1"]["score"] + 5
    pair = transformers.AutoTokenizer.from_pretrained(MODEL)(
        folder.queries["q000"], ANSWER, return_tensors="pt"
    )
    direct = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)(**pair)
    assert rows["d0"]["score"] == pytest.approx(direct.logits.item(), abs=1e-3)
    definition = (folder.path / f"store/checkpoints/{result.checkpoint}.json").read_text()
    assert f'"revision": "{weights.name}"' in definition


def test_its_checkpoint_never_changes(folder, weights):
    folder.judge["revision"] = "233902d25c440f23af6f7d6e94d2946bac0bee0a"
    if weights.name != folder.judge["revision"]:
        pytest.skip("the model has a newer revision than the one pinned here")
    assert folder.save().run().checkpoint == "ms-marco-minilm-l6-v2-19637bb4dd91"


def test_ray_gives_the_same_grades(folder, cluster):
    folder.run()
    grades = folder.grades()
    shutil.rmtree(folder.path / "store")
    assert finish(folder.spawn("run", "--ray", cluster.address, "--workers", 1)).status == 0
    assert folder.grades() == grades


def test_a_folder_of_weights_is_pinned_by_its_content(folder, weights):
    copy = shutil.copytree(weights, folder.path / "tuned")
    folder.judge["model"] = "tuned"
    assert folder.save().run().checkpoint.startswith("tuned-")
    (copy / "config.json").write_text((copy / "config.json").read_text() + "\n")
    folder.documents["d1"] = "New text."
    with pytest.raises(SetupError, match='set revision = "'):
        folder.save().run()


def test_a_query_that_fills_the_window_fails(folder):
    folder.queries["q000"] *= 100
    assert {failure.kind for failure in folder.save().run().failures} == {"context"}


def test_an_unknown_model_is_named_in_the_error(folder):
    folder.judge["model"] = "nobody/nothing"
    assert "Cannot load nobody/nothing" in folder.save().cli("run").err
