"""Importing this fills the table."""

from tfrio._graph.table import arranging, elementwise, images, indexing, reducing, strings

__all__ = ["arranging", "elementwise", "images", "indexing", "reducing", "strings"]
