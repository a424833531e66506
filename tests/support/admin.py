"""Calls to the proxy's own paths."""

from truehit.proxy.admin import admin_token


async def admin(proxy, path, body=None, **options):
    method = "GET" if body is None else "POST"
    return await proxy.send(
        f"/truehit/api/{path}", body, method=method, key=admin_token(proxy.proxy.settings), **options
    )


async def pairs(proxy, view):
    return (await admin(proxy, f"decisions?view={view}&limit=200")).json["items"]


async def mark(proxy, hit_id, right):
    assert (await admin(proxy, "mark", {"id": hit_id, "right": right})).status == 200


async def feedback(proxy, hit, right=False, *, key="sk-test-key-a", **fields):
    return await proxy.send("/truehit/feedback", {"id": hit.headers["x-truehit-id"], "right": right, **fields}, key=key)


async def semantic_hit(proxy, first, second, **options):
    await proxy.ask(first, **options)
    hit = await proxy.ask(second, **options)
    assert hit.cache == "semantic"
    return hit
