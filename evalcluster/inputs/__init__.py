"""Reads users' files and Python values into Polars frames.

An input is a `sources.Source`. `tables.read_table` reads one in any of the `formats`, and names
its columns for their roles, such as `query_id` or `score`. `columns` lists the roles and the names
that they go by in users' files, and `roles` matches the one to the other.

`runs`, `queries`, `corpus` and `labels` then give those columns their meaning. The `pool` package
cuts the runs to a study's queries and depth, and merges them.
"""
