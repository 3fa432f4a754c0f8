"""Datasets, iterators and random access."""
