"""Python's control flow on tensors, as TensorFlow's AutoGraph traces it."""
