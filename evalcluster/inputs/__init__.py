"""Users' files, read into Polars frames."""
