"""Deciding between systems from part of a pool, and choosing that part."""
