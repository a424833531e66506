"""The exact and semantic caches, their stores and the ledger."""
