"""One file for each format that users' inputs come in."""
