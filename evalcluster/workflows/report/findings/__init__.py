"""Gathers the figures that a report shows, with no call to a judge. `page/` draws them."""
