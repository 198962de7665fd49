import sys

from evalcluster.cli.main import main

sys.exit(main())
