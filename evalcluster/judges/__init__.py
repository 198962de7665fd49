"""Judges: their rubrics, checkpoints and prices, and an adapter for each provider's protocol."""
