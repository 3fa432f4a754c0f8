"""Arrays, dtypes, nests, checks on arguments and optional imports."""
