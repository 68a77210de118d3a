"""The HTTP client with which the harness and the bridge reach a server."""

import httpx2

from tau_server.http import is_loopback

_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)  # every episode may hold a request open


def http_client(timeout: httpx2.Timeout | None = None, headers: dict[str, str] | None = None) -> httpx2.AsyncClient:
    """Make a client that reaches this machine directly, and other hosts through the system's proxy."""
    return httpx2.AsyncClient(
        timeout=timeout or httpx2.Timeout(60, connect=10), headers=headers, transport=_Transport()
    )


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._direct = httpx2.AsyncHTTPTransport(limits=_LIMITS)
        self._proxied: httpx2.AsyncClient | None = None  # made when needed, since a bad proxy setting makes it fail

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if is_this_machine(request.url.host):
            return await self._direct.handle_async_request(request)
        try:
            self._proxied = self._proxied or httpx2.AsyncClient(limits=_LIMITS)
        except (ImportError, ValueError) as error:
            raise httpx2.ProxyError(str(error)) from None
        return await self._proxied.send(request, stream=True)

    async def aclose(self) -> None:
        await self._direct.aclose()
        if self._proxied:
            await self._proxied.aclose()


def is_this_machine(host: str) -> bool:
    """Tell whether a host would mean the proxy's own machine to a proxy."""
    host = host.removesuffix(".").removeprefix("::ffff:")
    return is_loopback(host) or host.endswith(".localhost") or host in ("0.0.0.0", "::")
