"""Retrieval metrics and their uncertainty. Everything here takes and returns arrays, with no I/O.

docs/statistics.md explains the methods. Shapes are written as "systems × queries".
"""
