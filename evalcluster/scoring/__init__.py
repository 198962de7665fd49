"""From grades to a leaderboard."""
