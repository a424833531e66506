"""Builds and checks files of records for the semantic-cache environment."""
