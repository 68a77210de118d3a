"""Hold one conversation over A2A, through a2a-sdk."""

import json
import uuid
from collections.abc import Iterable

import anyio
import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseError

from tau_harness.agents.external.deployed.options import Options
from tau_harness.agents.external.deployed.transport import Answered, Unreadable
from tau_harness.errors import Unscored
from tau_harness.models.transport import RequestError
from tau_server.http_client import is_this_machine
from tau_server.live import KEY_IN_META

POLL_SECONDS = 0.5
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WITH_A_REPLY = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_REJECTED)


class Conversation:
    def __init__(self, options: Options, http: httpx2.AsyncClient, key: str) -> None:
        self._options, self._http = options, http
        self._metadata = {**options.params.get("metadata", {}), KEY_IN_META: key}
        self._client: Client | None = None
        self._context_id = self._task_id = ""  # both are the server's to choose
        self._heard: dict[tuple[str, str], list[Part]] = {}  # by task and artifact, since an open task repeats them

    async def __call__(self, words: str) -> str:
        self._client = self._client or await self._connect()
        try:
            return await self._send(self._client, words)
        except A2AError as error:
            # The SDK also raises these for a response that it cannot parse.
            raise (Unreadable if error.__cause__ else Answered)(str(error)) from None
        except (ParseError, ValueError, LookupError, TypeError) as error:
            raise Unreadable(f"its response is not A2A: {error}") from None

    async def _connect(self) -> Client:
        url = self._options.url
        base, _, name = url.rpartition("/")
        resolver = A2ACardResolver(self._http, *((base, name) if name.endswith(".json") else (url,)))
        try:
            card = await resolver.get_agent_card()
            for interface in card.supported_interfaces:
                interface.url = self._reachable(interface.url)
            config = ClientConfig(
                streaming=False, httpx_client=self._http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"]
            )
            return await create_client(card, client_config=config)
        except (RequestError, A2AError, ValueError, TypeError, AttributeError, httpx2.InvalidURL) as error:
            cause = error.text if isinstance(error, RequestError) else error
            raise Unscored(f"No usable agent card could be read at {url}: {cause}", "no agent card") from None

    def _reachable(self, listed: str) -> str:
        """Return where to send messages. A card often names the address that its server binds, such as 0.0.0.0."""
        if not listed.startswith(("http://", "https://")):
            return listed
        given, url = httpx2.URL(self._options.url), httpx2.URL(listed)
        if is_this_machine(url.host) or (url.host == given.host and url.scheme != given.scheme):
            return str(url.copy_with(scheme=given.scheme, host=given.host, port=given.port))
        if url.host != given.host and self._options.headers:
            raise ValueError(f"it names another host, {url.host}, which would get your headers. Give that host's URL.")
        return listed

    async def _send(self, client: Client, words: str) -> str:
        message = Message(
            role=Role.ROLE_USER,
            message_id=str(uuid.uuid4()),
            context_id=self._context_id,
            task_id=self._task_id,
            parts=[Part(text=words)],
            metadata=self._metadata,
        )
        [response] = [each async for each in client.send_message(SendMessageRequest(message=message))]
        if response.HasField("message"):
            self._context_id = response.message.context_id or self._context_id
            return _text(response.message.parts)
        task = response.task
        while task.status.state in _UNDER_WAY:  # a send should block, but not every server's does
            await anyio.sleep(POLL_SECONDS)
            try:
                task = await client.get_task(GetTaskRequest(id=task.id))
            except Answered as error:  # about the question, and the task may still be under way
                raise RequestError(**vars(error)) from None
        return self._reply_in(task)

    def _reply_in(self, task: Task) -> str:
        state, status = task.status.state, _text(task.status.message.parts)
        self._context_id = task.context_id or self._context_id
        self._task_id = task.id if state == TaskState.TASK_STATE_INPUT_REQUIRED else ""
        if state == TaskState.TASK_STATE_AUTH_REQUIRED:
            raise Answered(f"its task needs authentication. {status}", code="authentication")
        if state not in _WITH_A_REPLY:
            name = TaskState.Name(state).removeprefix("TASK_STATE_").lower()
            raise Answered(status or f"its task ended as {name}")
        texts = []
        for artifact in task.artifacts:
            parts, before = list(artifact.parts), self._heard.get((task.id, artifact.artifact_id), [])
            self._heard[task.id, artifact.artifact_id] = parts
            new = parts[len(before) :] if parts[: len(before)] == before else parts
            texts.append(_text(new, separator=""))  # an artifact that was streamed has a part for each chunk
        if texts := [text for text in dict.fromkeys([*texts, status]) if text]:
            return "\n\n".join(texts)
        last = task.history[-1] if task.history else Message()
        return _text(last.parts) if last.role == Role.ROLE_AGENT else ""


def _text(parts: Iterable[Part], separator: str = "\n") -> str:
    """Return the text of some parts, or if there is none, their data as JSON."""
    parts = list(parts)
    pieces = [part.text for part in parts if part.text]
    pieces = pieces or [json.dumps(MessageToDict(part.data)) for part in parts if part.HasField("data")]
    return separator.join(pieces)
