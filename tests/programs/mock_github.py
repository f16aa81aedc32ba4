"""As much of GitHub's API as Copilot needs to log in and to list its models."""

import json

from twisted.protocols.policies import WrappingFactory
from twisted.web.resource import Resource
from twisted.web.server import Site

from culture.scripted_model.endpoint import _Root

TOKEN = "github_pat_made_up"


class MockGitHub(Resource):
    """Leaves inference to the scripted ``model``."""

    isLeaf = True

    def __init__(self, reactor, model, models):
        super().__init__()
        self.models = models
        self._model = model
        self._connections = WrappingFactory(Site(self, timeout=None, reactor=reactor))
        self._port = reactor.listenTCP(0, self._connections, interface="127.0.0.1")
        self.url = f"http://127.0.0.1:{self._port.getHost().port}"

    def environment(self, environment):
        """``environment``, with a token for this service in place of a provider."""
        dropped = ("COPILOT_PROVIDER_", "COPILOT_OFFLINE", "COPILOT_MODEL")
        return {
            **{name: text for name, text in environment.items() if not name.startswith(dropped)},
            "COPILOT_GITHUB_TOKEN": TOKEN,
            "COPILOT_API_URL": self.url,
            "COPILOT_DEBUG_GITHUB_API_URL": self.url,
            # A call to any other host ends here too.
            "HTTP_PROXY": self.url,
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
        }

    def stop(self):
        for connection in list(self._connections.protocols):
            connection.transport.abortConnection()
        return self._port.stopListening()

    def render(self, request):
        if request.path == b"/chat/completions":
            return _Root(self._model).render(request)
        endpoints = {"api": self.url, "telemetry": f"{self.url}/telemetry"}
        answer = {
            b"/copilot_internal/user": {
                "login": "mona",
                "copilot_plan": "individual_pro",
                "is_mcp_enabled": True,
                "endpoints": endpoints,
            },
            b"/models": {"data": [_described(name) for name in self.models]},
        }.get(request.path)
        request.setResponseCode(200 if answer else 404)
        request.setHeader("content-type", "application/json")
        return json.dumps(answer or {}).encode()


def _described(name):
    supports = {"streaming": True, "tool_calls": True}
    limits = {"max_context_window_tokens": 200_000, "max_prompt_tokens": 128_000}
    return {
        "id": name,
        "name": name,
        "model_picker_enabled": True,
        "supported_endpoints": ["/chat/completions"],
        "capabilities": {"type": "chat", "supports": supports, "limits": limits},
    }
