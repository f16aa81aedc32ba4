"""The agent's ``mcp_servers``, in the program's own form."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from culture.contracts.settings import McpServer, RunnerSettings


@contextmanager
def mcp_arguments(settings: RunnerSettings) -> Iterator[dict[str, str | None]]:
    """Flags that name a private file: on the command line, every user could read the keys."""
    if settings.bare or not settings.mcp_servers:
        yield {}
        return
    servers = {name: _entry(server) for name, server in settings.mcp_servers.items()}
    folder = settings.state_directory
    with tempfile.NamedTemporaryFile("w", prefix="mcp-", suffix=".json", dir=folder) as file:
        json.dump({"mcpServers": servers}, file)
        file.flush()
        yield {"mcp-config": file.name}


def _entry(server: McpServer) -> dict[str, object]:
    entry: dict[str, object]
    if server.command:
        program, *arguments = server.command
        entry = {"command": program, "args": arguments, "env": dict(server.environment)}
    else:
        entry = {"type": "http", "url": server.url, "headers": dict(server.headers)}
    # Or the first turn may begin before the server is ready.
    return {**entry, "alwaysLoad": True}
