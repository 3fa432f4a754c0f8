"""What works on traced values. Each module adds its functions to `recording.TABLE`, built from those in `basics`."""
