"""Metrics and their uncertainty: arrays in and out, no I/O."""
