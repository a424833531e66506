import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.admin import admin
from tests.support.proxy import Q
from truehit.errors import InputError
from truehit.proxy.admin import admin_token, dashboard_link
from truehit.proxy.settings import Settings

CALLS = [
    ("overview", None),
    ("decisions", None),
    ("entries", None),
    ("mark", {"id": "0", "right": False}),
    ("purge", {"all": True}),
    ("judge", {"q_new": Q, "q_cached": Q}),
]


def test_workers_that_start_together_agree_on_one_private_token(tmp_path):
    settings = Settings.parse({"data_dir": tmp_path / "new"})
    with ThreadPoolExecutor(8) as workers:
        tokens = set(workers.map(admin_token, [settings] * 8))
    assert tokens == {admin_token(settings)}
    assert tokens != {admin_token(Settings.parse({"data_dir": tmp_path / "other"}))}
    assert stat.S_IMODE((tmp_path / "new" / "admin-token").stat().st_mode) == 0o600


def test_a_token_that_is_set_wins_and_is_not_written(tmp_path):
    assert admin_token(Settings.parse({"data_dir": tmp_path, "admin_token": "x" * 16})) == "x" * 16
    assert not list(tmp_path.iterdir())


def test_an_emptied_token_file_does_not_open_the_door(tmp_path):
    (tmp_path / "admin-token").write_text("\n")
    with pytest.raises(InputError, match="Delete it"):
        admin_token(Settings.parse({"data_dir": tmp_path}))


def test_the_link_holds_the_token_in_its_fragment():
    assert dashboard_link("http://127.0.0.1:1", "a&b#c") == "http://127.0.0.1:1/#token=a%26b%23c"


async def test_every_call_needs_the_token(proxy, provider):
    await proxy.ask(Q)
    for path, body in CALLS:
        for key in ("", "sk-test-key-a", "é" * 32):
            refused = await proxy.send(f"/truehit/api/{path}", body, method="POST" if body else "GET", key=key)
            assert (refused.status, refused.reason) == (401, "bad-admin-token")
    assert (await proxy.ask(Q)).cache == "exact"
    assert len(provider.calls) == 1


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"host": "other.example"}, "foreign-host"),
        ({"host": "localhost.other.example"}, "foreign-host"),
        ({"host": "["}, "foreign-host"),
        ({"origin": "https://other.example"}, "foreign-origin"),
        ({"origin": "http://127.0.0.1:1"}, "foreign-origin"),
        ({"origin": "null"}, "foreign-origin"),
    ],
)
async def test_other_sites_are_refused_even_with_the_token(proxy, headers, reason):
    for path, body in CALLS:
        refused = await admin(proxy, path, body, headers=headers)
        assert (refused.status, refused.reason) == (403, reason)
    assert (await proxy.send("/", method="GET", headers=headers)).status == 403


async def test_our_own_and_allowed_names_are_let_in(start):
    proxy = await start(allowed_hosts=["Cache.example:8443"])
    for headers in (
        {"origin": proxy.url},
        {"host": "localhost:9", "origin": "http://localhost:9"},
        {"host": "[::1]:9"},
        {"host": "cache.example", "origin": "https://cache.example"},
        {"origin": "https://cache.example"},  # A reverse proxy that rewrites the host.
    ):
        assert (await admin(proxy, "overview", headers=headers)).status == 200, headers


async def test_a_mistyped_call_never_takes_the_token_upstream(proxy, provider):
    for method, path in [
        ("GET", "/truehit/api/purge"),
        ("GET", "/truehit/api/stats"),
        ("GET", "/truehit"),
        ("POST", "/metrics"),
        ("POST", "/"),
        ("GET", "/truehit/assets/..%2Faccess.py"),
    ]:
        assert (await proxy.send(path, method=method, key=admin_token(proxy.proxy.settings))).status == 404, path
    assert not provider.calls


async def test_the_page_holds_no_secret_and_allows_nothing_from_outside(proxy):
    page = await proxy.send("/", method="GET")
    assert admin_token(proxy.proxy.settings).encode() not in page.body
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


async def test_metrics_need_the_token_beyond_this_machine(start):
    local, public = await start(), await start(host="0.0.0.0")  # The test's socket stays on loopback.
    token, by_name = admin_token(local.proxy.settings), {"host": "cache.example"}
    assert (await local.send("/metrics", method="GET")).status == 200
    assert (await local.send("/metrics", method="GET", headers=by_name)).status == 401
    assert (await public.send("/metrics", method="GET")).status == 401
    assert (await public.send("/metrics", method="GET", headers=by_name, key=token)).status == 200
