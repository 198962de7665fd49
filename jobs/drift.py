"""Has several judges re-score one sample of a study's grades. Exits with 1 on an alarm.

It needs the study file and the store, and no input file but a labels judge's.
"""

import argparse
import sys

from evalcluster import Study
from evalcluster.cli.main import respond

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("study", help="the study file")
parser.add_argument(
    "--against",
    nargs="+",
    action="extend",
    metavar="JUDGE",
    help="those that re-score; list the study's own to check it too (default: it alone)",
)
parser.add_argument("--pairs", type=int, help="the size of the sample (default: the study's)")
parser.add_argument("--ray", default="auto", help="local, or an address (default: this cluster)")
parser.add_argument("--yes", action="store_true", help="spend above $5 with no budget_usd")
options = vars(parser.parse_args())
study = options.pop("study")

sys.exit(respond(lambda terminal: Study(study).drift(progress=terminal, **options)))
