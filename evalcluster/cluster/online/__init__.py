"""Judging by direct calls: workers, rate limits and retries."""
