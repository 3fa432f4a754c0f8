"""The ops from which sparse and ragged tensors are built. They know those only by `_core/composite.py`."""
