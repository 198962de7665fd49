"""Rubrics, checkpoints, and one small adapter for each protocol."""
