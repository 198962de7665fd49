"""Submitted jobs and campaigns."""
