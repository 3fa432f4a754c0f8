"""Dense tensors, their operators and graphs: what every op, dataset and session is built on."""
