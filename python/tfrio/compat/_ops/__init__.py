"""The ops, by topic. Importing a module publishes its names."""
