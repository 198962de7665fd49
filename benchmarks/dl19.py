"""The `local` judge on the official TREC DL 2019 runs, through Ray into S3, against NIST."""

import json

import tomli_w
from scipy.stats import kendalltau, spearmanr

from benchmarks.common import OURS, measured, s3_server, scratch
from evalcluster import score
from tests.support.studies import DATA, scores_by_system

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
        job = measured([*OURS, "run", "--ray", "local", "--json"], cwd=root)
    result = json.loads(job.printed)
    ours = {system["name"]: system["scores"]["nDCG@10"] for system in result["systems"]}
    nist = scores_by_system(score(data / "qrels/human.qrels.gz", runs), "nDCG@10")
    paired_scores = list(ours.values()), [nist[name] for name in ours]
    tau = kendalltau(*paired_scores).statistic
    rho = spearmanr(*paired_scores).statistic
    nist_best = next(iter(nist))
    print(f"{len(ours)} runs, {result['pool']}, {job.seconds:.0f} s")
    print(f"Kendall {tau:.3f}, Spearman {rho:.3f}")
    print(f"NIST's best run is among ours: {nist_best in result['best']}")
