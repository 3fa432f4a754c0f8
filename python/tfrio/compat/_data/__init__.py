"""`tf.data`, and the planner that turns it into one of tfrio's own datasets."""
