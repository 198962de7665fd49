"""A study as one command sees it: its settings, its inputs, its pool and its store."""
