"""Send requests straight to an OpenAI-compatible server, exactly as given, over a pool of connections."""

import asyncio
import json
import os
import ssl
import urllib.request
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import aiohttp
import certifi
from pydantic_core import PydanticSerializationError, to_json
from yarl import URL

from tau_domains.errors import InputError
from tau_harness.config.model import ModelConfig, resolved
from tau_harness.models import prices
from tau_harness.models.reply import unwrapped
from tau_harness.models.stream import DONE, completion_in
from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, RequestError, Response, error_from, objects_in

MOST_REDIRECTS = 5
IDLE_SECONDS = 4  # vLLM and llama.cpp close an idle connection after 5, and a request could cross with that
_PLAIN_HEADERS = {"content-type": "application/json", "user-agent": "tau-harness"}


class DirectTransport:
    library = "aiohttp"

    def __init__(self, config: ModelConfig) -> None:
        self._provider, _, self._name = config.model.partition("/")
        self._has_secret_in_body = any(
            resolved(value) != value for name, value in config.params.items() if name != "extra_headers"
        )
        extra = {name.lower(): str(value) for name, value in resolved(config.params.get("extra_headers") or {}).items()}
        self._headers = {**_PLAIN_HEADERS, "authorization": f"Bearer {config.key or 'none'}", **extra}
        if any(character in name + value for name, value in self._headers.items() for character in "\r\n"):
            raise InputError(f"The {config.name} model's key or one of its headers has a line break. Take it out.")
        try:
            base = URL(config.base_url or "")
            route = "/embeddings" if config.embeds else "/chat/completions"
            path = base.raw_path.rstrip("/").removesuffix(route) + route
            self._url = base.with_path(path, encoded=True, keep_query=True)
        except ValueError as error:
            raise InputError(f"--{config.name}-base-url is not a URL ({error}). Correct it.") from None
        self._route = cache(_route)
        self._route(self._url.origin())  # so that an unusable certificate is found before the run
        self._pool: (
            tuple[asyncio.AbstractEventLoop, AsyncGenerator[aiohttp.ClientSession], aiohttp.ClientSession] | None
        )
        self._pool = None

    async def send(self, request: Json) -> Response:
        return await self._request(request, lambda text: unwrapped(completion_in(text)))

    async def embed(self, request: Json) -> Response:
        return await self._request(request, lambda text: next(iter(objects_in(parsed(text))), {}))

    async def _request(self, request: Json, read: Callable[[str], Json]) -> Response:
        body = {"model": self._name, **request, **(request.get("extra_body") or {})}
        for name in ("extra_body", "extra_headers"):
            body.pop(name, None)
        try:
            response, text = await self._post(_encoded(body))
        except (aiohttp.ClientError, OSError) as error:
            unreachable = isinstance(error, aiohttp.ClientConnectorError)
            what = "no connection could be made" if unreachable else "the connection broke off"
            # This error's own text would show the proxy's URL, which may hold a password.
            why = f"the proxy answered {error.status}" if isinstance(error, aiohttp.ClientHttpProxyError) else error
            text = f"{what}: {str(why) or type(error).__name__}"
            raise RequestError(text, code="ConnectionError", unreachable=unreachable) from None
        if response.status >= 300:
            raise error_from(parsed(text) or text or response.reason, response.status, response.headers)
        completion = read(text)
        reported = parsed(response.headers.get("x-litellm-response-cost", "null"))  # from a LiteLLM gateway
        if isinstance(reported, float) and 0 < reported < float("inf"):
            return Response(completion, reported)
        rates = prices.listed(self._provider, self._name) or prices.listed(self._provider, str(completion.get("model")))
        tokens = prices.tokens_in(completion) if rates else None
        return Response(completion, prices.dollars(rates, tokens, completion.get("service_tier")) or None)

    def variables(self) -> list[str]:
        return []

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and pool[0] is asyncio.get_running_loop():
            await pool[1].aclose()

    async def _post(self, data: bytes) -> tuple[aiohttp.ClientResponse, str]:
        """Follow redirects here, since aiohttp would take a key in `extra_headers` along to another address."""
        session, url = await self._session(), self._url
        for _ in range(MOST_REDIRECTS + 1):
            at_home = url is self._url or _is_same_server(self._url, url)
            if self._has_secret_in_body and not at_home:
                break
            proxy, context = self._route(url.origin())
            headers = self._headers if at_home else _PLAIN_HEADERS
            async with session.post(
                url, data=data, headers=headers, proxy=proxy, ssl=context, allow_redirects=False
            ) as response:
                text = (await _read(response)).decode(errors="replace")
            if response.status not in (301, 302, 307, 308) or "location" not in response.headers:
                return response, text
            try:
                url = url.join(URL(response.headers["location"])).with_user(None)
            except ValueError:
                break
        raise RequestError(f"the server redirects to {response.headers['location']}, which is not followed", 400)

    async def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if not self._pool or self._pool[0] is not loop:
            owner = _own_session()
            self._pool = loop, owner, await anext(owner)
        return self._pool[2]


async def _own_session() -> AsyncGenerator[aiohttp.ClientSession]:
    """Hold a session open. A loop closes its generators as it ends, so none leaks if `close` is never called."""
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS)  # --concurrency is the only limit
    no_deadline = aiohttp.ClientTimeout(total=None)  # the client above has its own
    async with aiohttp.ClientSession(connector=connector, timeout=no_deadline) as session:
        yield session


async def _read(response: aiohttp.ClientResponse) -> bytes:
    if response.content_type != "text/event-stream":
        return await response.read()
    data = bytearray()
    async for piece in response.content.iter_any():
        data += piece
        if data[-30:].replace(b" ", b"").rstrip().endswith(f"\ndata:{DONE}".encode()):
            # The connection can be used again only after its end, which some gateways never send.
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(0.5):
                    await response.content.read()
            break
    return bytes(data)


def _encoded(body: Json) -> bytes:
    try:
        return to_json(body)  # several times faster than json
    except PydanticSerializationError:  # half a surrogate pair, in a field that goes back as it came
        return json.dumps(body).encode()


def _is_same_server(given: URL, other: URL) -> bool:
    upgraded = (given.scheme, given.port, other.scheme, other.port) == ("http", 80, "https", 443)
    return given.host == other.host and (upgraded or (given.scheme, given.port) == (other.scheme, other.port))


def _route(origin: URL) -> tuple[str | None, ssl.SSLContext | bool]:
    """Find the proxy and the certificates for a server. aiohttp would look for the proxy in a thread at each call."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(origin.scheme) or proxies.get("all")
    if proxy and urllib.request.proxy_bypass(f"{origin.host_subcomponent}:{origin.port}"):
        proxy = None
    elif proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    return proxy, _certificates() if origin.scheme == "https" else True


def _certificates() -> ssl.SSLContext:
    """Read the variables that litellm reads."""
    verify = os.environ.get("SSL_VERIFY", "")
    bundle = next((path for path in (verify, os.environ.get("SSL_CERT_FILE")) if path and Path(path).is_file()), None)
    try:
        context = ssl.create_default_context(cafile=bundle)
        if not bundle:
            context.load_verify_locations(certifi.where())
        if own := os.environ.get("SSL_CERTIFICATE"):
            context.load_cert_chain(own)
    except OSError as error:
        raise InputError(
            f"A certificate cannot be read ({error}). Check SSL_CERT_FILE, SSL_VERIFY and SSL_CERTIFICATE."
        ) from None
    if verify.strip().lower() == "false":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
