"""The `select` command, and the judging in rounds that `gate` uses too."""
