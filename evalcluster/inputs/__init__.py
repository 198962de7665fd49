"""Users' files, and values, read into Polars frames.

`tables` reads any format into columns named for their roles, which `columns` lists. `runs`,
`queries`, `corpus` and `labels` give those columns their meaning. A run is put in order by
`ranking`, cut to a study's queries and depth by `tops`, and merged with the others by `union`.
"""
