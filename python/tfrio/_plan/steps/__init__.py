"""The steps of a dataset. Each says what it is and what it gives; none knows how it is planned or run."""
