import pytest

from truehit.errors import InputError
from truehit.proxy.settings import load_settings


def test_the_command_line_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "truehit.toml"
    config.write_bytes(
        b'\xef\xbb\xbfport = 1\r\nttl = "2 H"\r\nMax-Size = "5MB"\r\n[prices.m]\r\ninput = 1\r\noutput = 2'
    )
    monkeypatch.setenv("TRUEHIT_PORT", "2")
    monkeypatch.setenv("TRUEHIT_TTL", "90")
    monkeypatch.setenv("TRUEHIT_CLIENT_KEYS", "a, b")
    settings = load_settings(config, port=3, host=None)
    assert (settings.port, settings.ttl, settings.max_size, settings.host) == (3, 90, 5 * 2**20, "127.0.0.1")
    assert (settings.client_keys, settings.prices["m"].output) == (["a", "b"], 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "unknown option 'prot' in .*did you mean port"),
        ("port = 70000", "port"),
        ('ttl = "soon"', "24h.*'soon'.*ttl"),
        ("ttl = 0", "positive.*ttl"),
        ('upstream = "api.openai.com"', "upstream"),
        ('share = "all"', "share.*use one of user, key, everyone"),
        ("prices.m = {input = -1, output = 1}", "prices.*input"),
        ("prices.m = {input = 1, output = nan}", "prices.*output"),
        ("port = ", "line 1"),
        ('upstream = "http://h"\nupstream_key = "k"', "client_keys"),
        ('embedder_url = "http://h"', "embedder_model"),
        ("max_wrong_rate = 0.01", "audit_rate"),
        ('judge = "nowhere"', "not a folder"),
    ],
)
def test_a_bad_option_is_named(tmp_path, text, message):
    (config := tmp_path / "truehit.toml").write_text(text + "\n")
    with pytest.raises(InputError, match=message):
        load_settings(config)


def test_an_unknown_variable_is_named(monkeypatch):
    monkeypatch.setenv("TRUEHIT_UPSTEAM", "http://h")
    with pytest.raises(InputError, match=r"TRUEHIT_UPSTEAM.*upstream"):
        load_settings()
