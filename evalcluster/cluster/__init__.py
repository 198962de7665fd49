"""Buys judgments.

A `Job` runs each `JudgingRequest` either online or through the provider's batch service. Online, a
dispatcher in the driver decides which calls may be sent, and workers, in this process or on Ray,
make the calls and store the results.
"""
