"""Writing to a terminal, a notebook or Markdown, with users' text escaped."""
