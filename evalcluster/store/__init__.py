"""Where judgments live: Parquet in a folder or on S3. docs/store.md gives the format."""
