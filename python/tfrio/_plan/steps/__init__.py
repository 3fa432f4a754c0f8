"""The steps that a `Dataset` describes, and how each becomes part of the core's plan."""
