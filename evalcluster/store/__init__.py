"""The store, where judgments are kept: Parquet files and JSON records, in a folder or on S3.

docs/store.md gives the format. A "part" is one Parquet file of a table, and an "area" is the
subfolder that holds a set of parts or records.
"""
