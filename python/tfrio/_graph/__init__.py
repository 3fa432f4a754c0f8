"""Traced values, the table of what works on them, tracing, and the graphs that the core runs."""
