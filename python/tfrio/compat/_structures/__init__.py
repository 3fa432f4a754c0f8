"""Values made of several tensors, the specs that describe any value, and functions traced on them."""
