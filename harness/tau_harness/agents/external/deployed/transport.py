"""Send one episode's HTTP requests to a service, and never send again one that it may have acted on."""

import random
from collections.abc import Awaitable, Callable

import anyio
import httpx2

from tau_harness.errors import BadReply
from tau_harness.errors.blame import Evidence, whose_fault
from tau_harness.models.client import FIRST_DELAY, LONGEST_DELAY, LONGEST_RETRY_AFTER
from tau_harness.models.stream import DONE
from tau_harness.models.text import parsed
from tau_harness.models.transport import RequestError, error_from

MAX_RESPONSE = 2**25  # bytes
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Answered(RequestError):
    """The service itself reported this error, so it has stopped working on the message."""


class Unreadable(Answered):
    """The response is not of the shape that was expected, which may be the fault of the run's settings."""


class CarefulTransport(httpx2.AsyncBaseTransport):
    """Returns a whole response with a status of 2xx, or raises `RequestError`."""

    def __init__(
        self,
        http: httpx2.AsyncClient,
        attempts: int,
        count_calls: Callable[[], Awaitable[int]],
        on_unreachable: Callable[[], None],
    ) -> None:
        """`count_calls` gives the number of the episode's tool calls so far."""
        self._http, self._attempts = http, attempts
        self._count_calls, self._on_unreachable = count_calls, on_unreachable
        self.waiting_after: RequestError | None = None
        """The error after which it is waiting to try again, if it is."""
        self.waited = 0.0
        self.stopped = False
        """The episode is over, so nothing more is sent."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # When a connection that was kept open breaks, nobody can tell whether the request arrived.
        request.headers["connection"] = "close"
        calls, attempt = await self._count_calls(), 0
        while not self.stopped:
            attempt += 1
            try:
                return await self._send(request)
            except RequestError as error:
                if attempt >= self._attempts or not await self._may_repeat(error, calls):
                    raise
                if error.unreachable:
                    self._on_unreachable()
                backoff = min(FIRST_DELAY * 2 ** min(attempt - 1, 30), LONGEST_DELAY) * random.uniform(0.5, 1)
                delay = max(backoff, min(error.retry_after, LONGEST_RETRY_AFTER))
                self.waiting_after, self.waited = error, self.waited + delay
            await anyio.sleep(delay)
            self.waiting_after = None
        raise Answered("the episode is over")

    async def _may_repeat(self, error: RequestError, calls_before: int) -> bool:
        if error.status != 429:
            return error.unreachable
        # A service may pass on its provider's 429 from the middle of a turn, and then it has acted.
        fault = whose_fault(Evidence(error.status, code=error.code, text=error.text))
        return fault.retry and await self._count_calls() == calls_before

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        try:
            response = await self._http.send(request, stream=True)
            try:
                content = await _read(response)
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except httpx2.RequestError as error:
            unreachable = isinstance(error, _NEVER_SENT)
            what = "no connection could be made" if unreachable else "the connection broke off"
            text = f"{what} ({str(error) or type(error).__name__})"
            raise RequestError(text, code="ConnectionError", unreachable=unreachable) from None
        status, headers = response.status_code, response.headers
        if 300 <= status < 400:
            raise Unreadable(f"it redirects to {headers.get('location')}. Give that URL")
        if status >= 400:
            text = content.decode(errors="replace")
            failure = error_from(parsed(text) or text or response.reason_phrase, status, headers)
            failure.text = f"status {status} from {request.url.path}: {failure.text}"
            # A gateway gives up with 408, 502 or more while the service behind it may go on.
            raise failure if status == 408 or status > 501 else Answered(**vars(failure))
        kept = [(name, value) for name, value in headers.multi_items() if name in ("content-type", "set-cookie")]
        return httpx2.Response(status, headers=kept, content=content)


async def _read(response: httpx2.Response) -> bytes:
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > MAX_RESPONSE:
            raise BadReply(f"Its response was longer than {MAX_RESPONSE} bytes.")
        if data[-30:].replace(b" ", b"").rstrip().endswith(f"\ndata:{DONE}".encode()):
            break  # some gateways never end the response
    return bytes(data)
