"""The `local` judge on the official TREC DL 2019 runs, through Ray into S3, against NIST."""

import json
import sys

import tomli_w
from scipy.stats import kendalltau, spearmanr

from benchmarks.common import measured, s3_server, scratch
from evalcluster import score
from tests.support.studies import DATA

if __name__ == "__main__":
    data = DATA / "dl19"
    runs = [str(path) for path in data.glob("runs/*") if not path.name.startswith("extra-")]
    with scratch() as root, s3_server() as s3:
        study = {
            "store": s3.new_store(),
            "queries": str(data / "queries.tsv"),
            "corpus": str(data / "corpus.jsonl.gz"),
            "runs": runs,
            "judges": {"local": {"provider": "local"}},
        }
        (root / "evalcluster.toml").write_text(tomli_w.dumps(study))
        command = [sys.executable, "-m", "evalcluster", "run", "--ray", "local", "--json"]
        seconds, *_, printed = measured(command, cwd=root)
    result = json.loads(printed)
    ours = {system["name"]: system["scores"]["nDCG@10"] for system in result["systems"]}
    nist = {s.name: s.scores["nDCG@10"] for s in score(data / "qrels/human.qrels.gz", runs).systems}
    pair = list(ours.values()), [nist[name] for name in ours]
    print(f"{len(ours)} runs, {result['pool']}, {seconds:.0f} s")
    print(f"Kendall {kendalltau(*pair).statistic:.3f}, Spearman {spearmanr(*pair).statistic:.3f}")
    print(f"NIST's best run is among ours: {next(iter(nist)) in result['best']}")
