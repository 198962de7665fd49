"""Judges a study's delta on the cluster that this runs in, and prints the leaderboard."""

import argparse
import sys

from evalcluster import Study
from evalcluster.cli.main import respond

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("study", help="the study file")
parser.add_argument("--judge", action="append", help="may be repeated (default: the study's)")
parser.add_argument("--ray", default="auto", help="local, or an address (default: this cluster)")
parser.add_argument("--yes", action="store_true", help="spend above $5 with no budget_usd")
options = vars(parser.parse_args())
study = options.pop("study")

sys.exit(respond(lambda terminal: Study(study).run(progress=terminal, **options)))
