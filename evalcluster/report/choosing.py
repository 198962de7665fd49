"""Choosing among systems with few judgments."""
