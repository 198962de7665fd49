"""Deciding from a part of the pool: select and gate."""
