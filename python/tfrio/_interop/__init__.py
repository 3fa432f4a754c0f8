"""Arrow, TensorFlow and the workers of a loader."""
