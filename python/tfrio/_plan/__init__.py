"""The steps that a user wrote, the passes that rewrite them, lowering, and saved states."""
