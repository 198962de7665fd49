"""Fuses the runs in runs.json in each way that ways.json lists."""

import json
from pathlib import Path

from ranx import Run, fuse

runs = [Run(run) for run in json.loads(Path("runs.json").read_text())]
fused = [fuse(runs, **way).to_dict() for way in json.loads(Path("ways.json").read_text())]
Path("fused.json").write_text(json.dumps(fused))
