"""The follow-up questions at production scale, as whole processes, beside `compare`."""

import tomllib

import tomli_w

from benchmarks.common import scratch, table, timed
from benchmarks.speed import OURS, generate

SYSTEMS, QUERIES = 62, 600
COMMANDS = ["compare", "by-tag", "by-attribute", "versus s0 s1", "health"]


def study(root):
    """Five kinds of query, and six families of systems."""
    generate(root, SYSTEMS, QUERIES)
    rows = (f"{query}\tquery {query}\tkind {query % 5}\n" for query in range(QUERIES))
    (root / "queries.tsv").write_text("id\ttext\tkind\n" + "".join(rows))
    systems = {f"s{n}": {"attributes": {"family": f"f{n % 6}"}} for n in range(SYSTEMS)}
    file = root / "evalcluster.toml"
    settings = tomllib.loads(file.read_text()) | {"queries": "queries.tsv", "systems": systems}
    file.write_text(tomli_w.dumps(settings))
    return file


if __name__ == "__main__":
    with scratch() as root:
        file = study(root / "study")
        times = {c: timed([*OURS, *c.split(), "--study", file])[0] for c in COMMANDS}
    rows = [[c, f"{t:.2f} s", f"{t / times['compare']:.2f}"] for c, t in times.items()]
    table(["Command", "Time", "Against compare"], rows)
