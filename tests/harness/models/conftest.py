import pytest

from tau_harness.config.model import ModelConfig
from tau_harness.models import client, routing


@pytest.fixture(autouse=True)
def _short_back_off(monkeypatch):
    monkeypatch.setattr(client, "FIRST_DELAY", 0.0005)


@pytest.fixture(params=["direct", "litellm"])
def transport(request, monkeypatch):
    """Run a test on each transport."""
    if request.param == "litellm":
        monkeypatch.setattr(routing, "why_litellm", lambda _: "this test")
    return request.param


@pytest.fixture
def model_at():
    """Make a model that calls a scripted server: `model_at(server, stream=True)`."""

    def make(server, name="openai/agent", attempts=2, key_var=None, **params):
        url = getattr(server, "url", server)
        return client.Model(ModelConfig("agent", name, url, key_var, params), attempts, 30)

    return make
