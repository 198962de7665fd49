"""Runs a campaign on the cluster that this runs in, and prints its table. Run again to resume."""

import argparse
import sys

from evalcluster import Campaign
from evalcluster.cli.main import respond

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("campaign", help="the campaign file")
parser.add_argument("--ray", default="auto", help="local, or an address (default: this cluster)")
parser.add_argument("--yes", action="store_true", help="spend above $5 with no budget_usd")
options = vars(parser.parse_args())
campaign = options.pop("campaign")

sys.exit(respond(lambda terminal: Campaign(campaign).run(progress=terminal, **options)))
