"""Starting or joining Ray, placing workers on it, and submitting jobs."""
