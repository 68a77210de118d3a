"""The direct transport sends a request exactly as given, and does what litellm did for a self-hosted server."""

import json
import shutil
import socket
import ssl
import subprocess
import sys

import pytest

from support.commands import only_in_ci, require
from support.completions import HELLO, TOOLS, USAGE, choice, completion, one_by_one, said
from support.scripted_model import Provider, Raw
from tau_domains.errors import InputError
from tau_harness.config.model import ModelConfig
from tau_harness.models import prices, routing
from tau_harness.models.client import ProviderError
from tau_harness.models.via_litellm import import_litellm

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:1/v1"
SERVER_PARAMS = {"top_k": 5, "seed": 1, "max_tokens": 9, "chat_template_kwargs": {"enable_thinking": False}}


@pytest.fixture(autouse=True)
def _no_proxy_or_bundle(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_verify"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("name", "url", "params", "direct"),
    [
        ("openai/Qwen/Qwen3-8B", URL, SERVER_PARAMS, True),
        ("hosted_vllm/m", URL, {"extra_body": {"a": 1}, "input_cost_per_token": 0, "stream": True}, True),
        ("openai/gpt-4o", URL, {"max_tokens": 9}, True),
        ("openai/m", None, {}, False),
        ("openai/m", "https://api.openai.com/v1", {}, False),
        ("ollama_chat/m", URL, {}, False),
        ("openai/responses/m", URL, {}, False),
        ("openai/gpt-5-pro", URL, {}, False),
        ("openai/gpt-5", URL, {"max_tokens": 9}, False),
        ("openai/m", URL, {"drop_params": True}, False),
        ("openai/m", URL, {"input_cost_per_second": 1}, False),
    ],
)
def test_litellm_is_used_only_for_what_needs_it(name, url, params, direct):
    assert (routing.why_litellm(ModelConfig("agent", name, url, None, params)) is None) == direct


def test_a_setting_chooses_the_transport_and_is_recorded(model_at):
    assert model_at(URL).versions() == ["aiohttp"]
    model = model_at(URL, transport="litellm")
    assert (model.versions(), model.role.sent) == (["litellm"], {"transport": "litellm"})
    with pytest.raises(InputError, match="needs litellm for the parameter drop_params"):
        model_at(URL, transport="direct", drop_params=True)


def test_the_list_of_litellms_parameters_is_whole():
    public = {name for name in import_litellm().types.utils.all_litellm_params if not name.startswith("_")}
    assert {name for name in public - routing.litellm_parameters() if "_cost" not in name} == {"self"}


@only_in_ci
def test_a_call_leaves_litellm_unimported_and_no_connection_unclosed(provider):
    server = provider(lambda _: "OK")
    code = f"""
import asyncio, sys
from tau_harness.models.client import Model, ModelConfig
model = Model(ModelConfig("agent", "openai/gpt-4o", "{server.url}"), 1, 30)
print(asyncio.run(model.check()).dollars > 0, asyncio.run(model.check()).calls, "litellm" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True 1 False\n", "")


async def test_messages_and_schemas_go_out_exactly_as_given(provider, model_at):
    schema = {
        "type": "object",
        "required": [],
        "properties": {"z": {"title": "Z"}, "a": {}},
        "additionalProperties": False,
    }
    tools = [{"function": {"parameters": schema, "name": "f", "strict": True}, "type": "function"}]
    messages = [{"content": " ü ", "role": "user"}, {"tool_calls": None, "role": "assistant", "content": ""}]
    await model_at(server := provider(lambda _: "OK"), "hosted_vllm/org/m").complete(messages, {}, tools)
    assert json.dumps(server.requests[0].body) == json.dumps({"model": "org/m", "messages": messages, "tools": tools})


async def test_both_transports_send_the_same_parameters(provider, model_at, transport, monkeypatch):
    monkeypatch.setenv("TENANT", "blue")
    server = provider(lambda _: "OK")
    extra = {"extra_body": {"min_p": 0.1}, "extra_headers": {"X-Tenant": "os.environ/TENANT"}}
    unsent = {"input_cost_per_token": 1, "stream": False, "user_first": True, "temperature": None}
    await model_at(f"{server.url}/v1/", **SERVER_PARAMS, **extra, **unsent).complete(HELLO, {})
    [request] = server.requests
    assert request.body == {"model": "agent", "messages": HELLO, **SERVER_PARAMS, "min_p": 0.1}
    assert (request.path, request.headers["x-tenant"]) == ("/v1/chat/completions", "blue")


async def test_a_base_url_keeps_its_query_and_may_be_the_whole_address(provider, model_at):
    server = provider(lambda _: "OK")
    await model_at(f"{server.url}/v1/chat/completions?api-version=1").check()
    assert server.requests[0].path == "/v1/chat/completions?api-version=1"


@pytest.mark.parametrize(("name", "prompt"), [("gpt-4o", 1000), ("gpt-4o-mini", 900), ("gpt-5.4", 300_000)])
async def test_a_listed_model_costs_what_litellm_says(provider, model_at, name, prompt):
    counts = {**USAGE, "prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": 800}}
    server = provider(lambda _: completion(choice(content="OK"), usage=counts))
    direct, other = [await model_at(server, f"openai/{name}", transport=way).check() for way in ("direct", "litellm")]
    assert direct.dollars == pytest.approx(other.dollars)
    assert direct.dollars > 0


async def test_a_gateways_own_price_is_taken(provider, model_at, transport):
    reply = Raw(json.dumps(said(content="OK")), headers=(("x-litellm-response-cost", "0.25"),))
    assert (await model_at(provider(lambda _: reply)).check()).dollars == 0.25


@pytest.mark.parametrize("name", ["sample_spec", "tiered_pricing", "claude-sonnet-4-5", "(", ""])
def test_a_name_that_is_no_model_of_the_provider_has_no_price(name):
    assert prices.listed("openai", name) == {}


async def test_a_reply_without_counts_has_no_known_cost(provider, model_at):
    server = provider(lambda _: completion(choice(content="OK"), usage=None))
    assert (await model_at(server, input_cost_per_token=1).check()).dollars is None
    assert (await model_at(server, input_cost_per_token=0).check()).dollars == 0


def moved(location):
    return Raw("", 307, (("location", location),))


async def test_a_key_follows_a_redirect_only_within_its_server(provider, model_at, monkeypatch):
    monkeypatch.setenv("MINE", "sk-mine")
    other = provider(lambda _: "OK")
    first = provider(one_by_one(moved("/v2/chat/completions"), moved(f"{other.url}/chat/completions")))
    await model_at(first, key_var="MINE", extra_headers={"x-key": "os.environ/MINE"}).check()
    assert [str(request.headers).count("sk-mine") for request in first.requests + other.requests] == [2, 2, 0]
    with pytest.raises(ProviderError, match="redirects"):
        await model_at(first, extra_body={"token": "os.environ/MINE"}).complete(HELLO, {})
    assert len(other.requests) == 1


def test_a_key_with_a_line_break_is_refused_and_not_shown(model_at, monkeypatch):
    monkeypatch.setenv("MINE", "sk-mine\n")
    with pytest.raises(InputError, match="line break") as raised:
        model_at(URL, key_var="MINE")
    assert "sk-mine" not in str(raised.value)


async def test_redirects_in_a_circle_end(provider, model_at):
    with pytest.raises(ProviderError, match="redirects"):
        await model_at(provider(lambda _: moved("/chat/completions"))).complete(HELLO, {})


async def test_the_environments_proxy_is_used_unless_the_host_is_exempt(provider, model_at, monkeypatch):
    server, proxy = provider(lambda _: "OK"), provider(lambda _: "OK")
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:pw@"))
    await model_at(server).check()
    assert (proxy.requests[0].path, server.requests) == (f"{server.url}/chat/completions", [])
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic bWU6cHc="
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await model_at(server).check()
    assert (len(proxy.requests), len(server.requests)) == (1, 1)


async def test_a_private_certificate_is_trusted_only_when_named(model_at, monkeypatch):
    require(shutil.which("openssl"), "needs openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    subprocess.run([*command.split(), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = Provider(lambda _: "OK", context)
    try:
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            await model_at(server).check()
        for name, value in [("SSL_CERT_FILE", "cert.pem"), ("SSL_VERIFY", "cert.pem"), ("SSL_VERIFY", "False")]:
            with monkeypatch.context() as patch:
                patch.setenv(name, value)
                assert (await model_at(server).check()).calls == 1
    finally:
        server.stop()


async def test_a_server_that_is_not_there_is_named_soon(model_at, transport):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Check that a server answers"):
            await model_at(f"http://127.0.0.1:{unused.getsockname()[1]}", attempts=1000).check(TOOLS)
