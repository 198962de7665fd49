"""Everything that a report shows, gathered with no call to a judge."""
