"""Which requests reach the apps, with and without a proxy. No server is started."""

import asyncio
import socket
import stat

import pytest

from townlab.errors import InputError
from townlab_widgets.web.addresses import Address, own_pages_only, under_path
from townlab_widgets.web.server import listen_privately

PROXY = "https://Hub.test:443/user/ada/"


def outcome(base_url, host, origin=None, path="/"):
    """The path that the app is asked for, or else the refusal. With an origin it is a socket."""
    seen = []

    async def app(scope, receive, send):
        seen.append(scope["path"])

    async def send(message):
        seen.append(message.get("status", message["type"]))

    address = Address.parse(base_url, {"localhost", "::1"})
    headers = [(b"host", host.encode()), *([(b"origin", origin.encode())] if origin else [])]
    scope = {"type": "websocket" if origin else "http", "path": path, "headers": headers}
    asyncio.run(own_pages_only(under_path(app, address.path), address)(scope, None, send))
    return seen[0]


@pytest.mark.parametrize(
    ("base_url", "host", "origin", "expected"),
    [
        ("/", "localhost:8765", None, "/"),
        ("/", "[::1]:8765", None, "/"),
        ("/", "localhost:8765", "http://localhost:8765", "/"),
        ("/", "hub.test", None, 400),
        ("/user/ada/", "hub.test", None, 400),
        ("/", "hub.test", "http://hub.test", "websocket.close"),
        ("/", "localhost:8765", "http://localhost:1", "websocket.close"),
        ("/", "localhost:8765", "null", "websocket.close"),
        (PROXY, "hub.test", None, "/"),
        (PROXY, "hub.test", "https://hub.test", "/"),
        (PROXY, "localhost:8765", "https://hub.test", "/"),  # a proxy that changes the Host
        (PROXY, "localhost:8765", "https://other.test", "websocket.close"),
        (PROXY, "other.test", None, 400),
    ],
)
def test_only_named_hosts_and_origins_get_in(base_url, host, origin, expected):
    assert outcome(base_url, host, origin) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [("/user/zoë/market", "/market"), ("/market", "/market"), ("/user/zoë", 307)],
)
def test_a_proxy_may_keep_or_remove_the_base_path(path, expected):
    assert outcome("/user/zo%C3%AB/", "localhost", path=path) == expected


@pytest.mark.parametrize("base_url", ["hub.test/a", "ftp://hub.test", "//a/b", "http://a:x", "/?a"])
def test_a_bad_base_url_is_a_plain_message(base_url):
    with pytest.raises(InputError, match="neither an address"):
        Address.parse(base_url, None)


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="Windows has no Unix sockets")
def test_a_socket_is_its_owners_alone_and_replaces_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    file = (tmp_path / "app").relative_to(tmp_path)
    for _ in range(2):
        with listen_privately(file):
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.unlink()
    file.write_text("mine")
    with pytest.raises(InputError, match="another --socket"):
        listen_privately(file)
    assert file.read_text() == "mine"
