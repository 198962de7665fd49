"""Judging through a provider's batch service."""
