"""A campaign over dl19 and dl21: published model labels, validated against NIST's."""

import sys
import tempfile
from pathlib import Path

from evalcluster.cli.main import main
from tests.support.collections import labelled_study

JUDGES = {"gpt-4o": "gpt-4o.umbrela", "gpt-4": "gpt-4.umbrela", "llama-3.2": "llama3.2.umbrela"}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for collection in ("dl19", "dl21"):
            (folder / collection).mkdir()
            labelled_study(folder / collection, collection, **JUDGES, human="human")
        (folder / "campaign.toml").write_text('studies = ["dl19", "dl21"]')
        sys.exit(main(["campaign", name, *(f"--judge={judge}" for judge in JUDGES)]))
