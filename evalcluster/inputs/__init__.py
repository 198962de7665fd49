"""Users' files, and values, read into Polars frames.

`tables` reads any format into columns named for their roles, which `columns` lists. `runs`,
`queries`, `corpus` and `labels` give those columns their meaning.
"""
