"""Makes `import tensorflow` give the drop-in."""
