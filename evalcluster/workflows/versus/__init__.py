"""The `versus` command."""
