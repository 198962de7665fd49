"""The examples of files in docs/inputs.md."""

from tests.simulator import KEY
from tests.support.docs import blocks
from tests.support.forms import write
from tests.support.studies import cli


def test_the_example_log_and_file_settings_work(tmp_path, simulator, monkeypatch):
    log, settings = (blocks("inputs.md", kind)[0] for kind in ("json", "toml"))
    write(tmp_path / "logs/small.jsonl", log)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    assert cli("init").status == 0
    assert cli("run", "--json").json["pool"]["judged"] == 3
    write(tmp_path / "papers.csv", "DOI,abstract,body\n1,첫째,b\n".encode("cp949"))
    write(tmp_path / "runs/faiss-1.csv", "query,doc_id,l2\nHow do I get a refund?,1,0.5\n")
    write(tmp_path / "q.json", ["How do I get a refund?"])
    text = (tmp_path / "evalcluster.toml").read_text().replace("logs/*.jsonl", "runs/*")
    write(
        tmp_path / "evalcluster.toml",
        f'queries = "q.json"\ncorpus = "papers.csv"\n{text}{settings}',
    )
    assert cli("run", "--json").json["pool"]["judged"] == 1
    assert simulator.calls[-1].document == "첫째\n\nb"
