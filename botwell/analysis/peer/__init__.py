"""The peer score, and how sure it is."""
