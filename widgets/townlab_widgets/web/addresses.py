"""The addresses at which browsers may reach the server, directly or through a proxy."""

from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from townlab.errors import InputError

UNKNOWN_HOST = (
    "townlab does not answer to this host name. Behind a proxy, start `townlab app` with "
    "--base-url and the whole address that your browser shows."
)


@dataclass(frozen=True)
class Address:
    hosts: frozenset[str] | None = None  # the names that requests may ask for; None allows any
    origin: str = ""  # the proxy's, such as https://example.org
    path: str = ""  # with no slash at its end

    @classmethod
    def parse(cls, base_url: str, hosts: set[str] | None) -> "Address":
        """`base_url` is a whole address or a path. A whole address adds its host to `hosts`."""
        try:
            url = urlsplit(base_url)
            usual_port = {"http": 80, "https": 443}.get(url.scheme)
            is_whole = usual_port and url.hostname and url.port != 0
            if url.query or not (is_whole or (url.path == base_url and base_url.startswith("/"))):
                raise ValueError
        except ValueError:
            raise InputError(
                f"--base-url {base_url!r} is neither an address, such as "
                "https://example.org/townlab/, nor a path, such as /townlab/."
            ) from None
        origin = f"{url.scheme}://{url.netloc.lower()}".removesuffix(f":{usual_port}")
        return cls(
            hosts=None if hosts is None else frozenset(filter(None, [*hosts, url.hostname])),
            origin=origin if is_whole else "",
            path=quote(url.path.rstrip("/"), safe="/%@"),
        )

    def knows_host(self, host: str) -> bool:
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        return self.hosts is None or name.strip("[]").lower() in self.hosts

    def is_own(self, origin: str, host: str) -> bool:
        return origin == self.origin or origin.partition("://")[2] == host


def own_pages_only(app: ASGIApp, address: Address) -> ASGIApp:
    """Keep other sites out.

    A site can point its own name at this computer, which the Host header shows. A browser also
    lets any site open a socket to any server, which the Origin header shows.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host, origin = headers.get("host", ""), headers.get("origin")
            if scope["type"] == "websocket":
                if not address.knows_host(host) or (origin and not address.is_own(origin, host)):
                    answer = WebSocketClose()
            elif not address.knows_host(host):
                answer = PlainTextResponse(UNKNOWN_HOST, 400)
        await answer(scope, receive, send)

    return guarded


def under_path(app: ASGIApp, path: str) -> ASGIApp:
    """Serve at `path`. Some proxies remove it from each request, and this does it for the rest."""
    prefix = unquote(path)

    async def stripped(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] == "http" and scope["path"] == prefix:
            answer = RedirectResponse(path + "/")  # the pages' links are relative
        elif scope["type"] != "lifespan" and scope["path"].startswith(prefix + "/"):
            scope = {**scope, "path": scope["path"].removeprefix(prefix)}
        await answer(scope, receive, send)

    return stripped
