"""The `by-tag` command."""
