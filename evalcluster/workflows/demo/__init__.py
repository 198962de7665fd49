"""A real study with no key: searching the docstrings of Python's standard library."""
