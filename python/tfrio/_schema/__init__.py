"""Feature specs, and their compilation for the core's parser."""
