"""Checking judges, and moving between them."""
