"""Scores judges on the records of the semantic-cache environment."""
