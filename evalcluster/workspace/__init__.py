"""A study as one command sees it."""
