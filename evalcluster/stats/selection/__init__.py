"""Deciding between systems from part of a pool, and choosing which part to judge.

docs/choosing.md explains the method. Start with `score_estimate.py` (the interface) and `goals.py`
(the decisions). `bounded.py` implements the interface with hard bounds, and `forecast.py` with a
Bayesian model, whose parts are the other modules.
"""
