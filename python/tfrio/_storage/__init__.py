"""From what a user names to the files that the core reads."""
