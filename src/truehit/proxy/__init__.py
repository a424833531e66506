"""The HTTP server, the upstream client and the admin API."""
