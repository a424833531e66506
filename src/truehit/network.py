"""The outgoing proxy that the environment asks for."""

from functools import lru_cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


@lru_cache(maxsize=64)
def proxy_for(url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` would do it in a thread for each request, and add .netrc credentials."""
    parts = urlsplit(url)
    if parts.hostname in LOOPBACK_NAMES or proxy_bypass(parts.hostname or ""):
        return None
    return getproxies().get(parts.scheme)
