"""The one way to get grades: see which pairs lack one, estimate the cost, confirm it, and judge."""
