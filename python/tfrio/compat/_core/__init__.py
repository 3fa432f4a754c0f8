"""Tensors, graphs and tracing: what every op, dataset and session is built on."""
