"""Goes on `sys.path` when `import tensorflow` is to mean TF2."""
