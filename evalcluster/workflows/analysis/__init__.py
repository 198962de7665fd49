"""Follow-up questions, which cost nothing."""
