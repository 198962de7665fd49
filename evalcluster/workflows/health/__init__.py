"""The `health` command."""
