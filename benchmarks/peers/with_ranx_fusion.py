"""Fuses the runs in runs.json in each way that fusions.json lists, and writes fused.json."""

import json
from pathlib import Path

from ranx import Run, fuse

runs = [Run(run) for run in json.loads(Path("runs.json").read_text())]
fusions = json.loads(Path("fusions.json").read_text())
fused = [fuse(runs, **arguments).to_dict() for arguments in fusions]
Path("fused.json").write_text(json.dumps(fused))
