"""What input code uses besides tensors: files, records, logging, flags and settings."""
