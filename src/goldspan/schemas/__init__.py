"""The shapes that every other package shares: the spec, the records, the tables and the span types."""
