"""The `by-attribute` command."""
