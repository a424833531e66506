"""Who may see the prompts: whoever holds the token, under a host name and from an origin of our own."""

import hmac
import os
import secrets

from aiohttp import web
from yarl import URL

from truehit.errors import InputError
from truehit.network import LOOPBACK_NAMES
from truehit.proxy.errors import Refusal
from truehit.proxy.settings import Settings

TOKEN_FILE = "admin-token"
_SHORTEST_TOKEN = 16


def admin_token(settings: Settings) -> str:
    """The one that is set, or else one that is made once and kept in the data folder."""
    if settings.admin_token:
        return settings.admin_token
    path = settings.data_dir / TOKEN_FILE
    if not path.exists():
        from filelock import FileLock

        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), mode=0o600):
            if not path.exists():
                draft = path.with_suffix(".new")
                with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                    file.write(secrets.token_urlsafe(24) + "\n")
                draft.replace(path)
    token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{path} must hold at least {_SHORTEST_TOKEN} characters. Delete it to get a new token")
    return token


def dashboard_link(url: str, token: str) -> str:
    """A browser sends the fragment to no server, so the token stays out of logs and referrers."""
    return f"{url}/#{URL.build(query={'token': token}).raw_query_string}"


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._token = admin_token(settings).encode()
        self._allowed_hosts = {_host_of(host if "//" in host else f"//{host}") for host in settings.allowed_hosts} - {
            ""
        }
        self._loopback_only = settings.host in LOOPBACK_NAMES

    def check_site(self, request: web.Request) -> None:
        """Refuse pages of other sites, also those whose name has been pointed at this machine."""
        own_address = request.get_extra_info("sockname", (None,))[0]
        if _host_of(f"//{request.host}") not in {*LOOPBACK_NAMES, own_address, *self._allowed_hosts}:
            raise Refusal(403, "foreign-host", "this host name is not in allowed_hosts (TRUEHIT_ALLOWED_HOSTS)")
        origin = request.headers.get("origin")
        if origin and origin.partition("://")[2] != request.host and _host_of(origin) not in self._allowed_hosts:
            raise Refusal(403, "foreign-origin", "requests from other sites are refused")

    def check_token(self, request: web.Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(errors="replace"), self._token):
            raise Refusal(401, "bad-admin-token", "send the token that `truehit serve` prints, as a bearer token")

    def check_operator(self, request: web.Request) -> None:
        self.check_site(request)
        self.check_token(request)

    def check_scraper(self, request: web.Request) -> None:
        """Metrics hold no prompt, but they do show the bill, so only this machine reads them without the token."""
        if not (self._loopback_only and _host_of(f"//{request.host}") in LOOPBACK_NAMES):
            self.check_token(request)


def _host_of(url: str) -> str:
    try:
        return URL(url).raw_host or ""
    except ValueError:
        return ""
