"""Makes `python -m evalcluster` the same as the `evalcluster` command."""

import sys

from evalcluster.cli.main import main

sys.exit(main())
