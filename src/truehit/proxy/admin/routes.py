"""The paths that are not proxied, and who may call each."""

from aiohttp import web

from truehit.proxy.handler import Proxy


def add_routes(app: web.Application, proxy: Proxy) -> None:
    pass
