"""From grades to scores and leaderboards: what the commands that rank systems share."""
