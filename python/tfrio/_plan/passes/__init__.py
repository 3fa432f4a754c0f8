"""The passes, in the order in which they run. None changes which elements exist, or anything that a state holds."""
