"""From an agent's config to what its programs are started with."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from sysconfig import get_path

from culture.config.agent import AgentConfig, McpServerConfig
from culture.config.daemon import Supervisor
from culture.config.secrets import masked, secrets_in
from culture.contracts.interfaces import IBackend
from culture.contracts.settings import McpServer, RunnerSettings, Tool
from culture.harness.oversight import supervision
from culture.harness.sessions import prompts
from culture.ipc import SESSION_VARIABLE
from culture.ipc.tools import TOOLS


@dataclass(frozen=True)
class TaskSetting:
    """What the session of a task has in place of the agent's own."""

    directory: Path
    environment: Mapping[str, str] = field(repr=False)
    system_prompt: str


@dataclass(frozen=True)
class ProgramSettings:
    """The backends of an agent and of its supervisor, and the settings for their runners."""

    backend: IBackend
    runner: RunnerSettings
    supervisor_backend: IBackend
    supervisor_runner: RunnerSettings
    # For when the supervisor's backend lacks the model that it was given.
    fallback_model: str | None
    # The daemon's own, such as its password. A command can read them from their files.
    other_secrets: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """Every secret that the daemon knows of, as it is and as JSON would quote it."""
        servers = self.runner.mcp_servers.values()
        variables = [self.runner.environment, *(each.environment for each in servers)]
        secrets = [secret for each in variables for secret in secrets_in(each)]
        secrets += [value for each in servers for value in each.headers.values()]
        secrets += self.other_secrets
        return tuple({*secrets, *(json.dumps(each)[1:-1] for each in secrets)})

    def masked(self, text: str) -> str:
        """A program's words as they may be shown. They can quote the key that it was given."""
        return masked(text, self.secrets)

    def for_session(
        self, folder: Path, files: Path, token: str, task: TaskSetting | None = None
    ) -> RunnerSettings:
        runner = replace(self.runner, **vars(task)) if task else self.runner
        return replace(
            runner,
            state_directory=folder / self.backend.name,
            files_directory=files,
            environment={**runner.environment, SESSION_VARIABLE: token},
        )

    @classmethod
    def plan(
        cls,
        agent: AgentConfig,
        supervisor: Supervisor,
        state_directory: Path,
        environment: Mapping[str, str],
        find_backend: Callable[[str], IBackend],
        private_paths: tuple[Path, ...] = (),
    ) -> "ProgramSettings":
        backend = find_backend(agent.backend)
        variables = {**environment, **agent.env, "CULTURE_NICK": agent.nick}
        # Last, so that the model's shell finds `culture` but keeps its own Python.
        variables["PATH"] = os.pathsep.join(
            [variables.get("PATH", os.defpath), get_path("scripts")]
        )
        settings = RunnerSettings(
            directory=agent.directory,
            state_directory=state_directory / backend.name,
            environment=variables,
            system_prompt=prompts.system_prompt(agent.nick, agent.system_prompt),
            model=agent.model or backend.default_model,
            model_is_default=agent.model is None,
            thinking=agent.thinking,
            mcp_servers={name: _mcp_server(each) for name, each in agent.mcp_servers.items()},
            tools=tuple(Tool(tool.name, tool.description, tool.schema) for tool in TOOLS),
            # -P keeps the agent's project from shadowing our modules.
            tool_server=(sys.executable, "-P", "-m", "culture", "mcp"),
            options=agent.options,
            private_paths=tuple(
                path for path in private_paths if not agent.directory.is_relative_to(path)
            ),
        )
        watcher = find_backend(supervisor.backend) if supervisor.backend else backend
        fallback = settings.model if watcher.name == backend.name else watcher.default_model
        watching = replace(
            settings,
            state_directory=state_directory / f"{watcher.name}-supervisor",
            system_prompt=supervisor.prompt_override or supervision.ROLE,
            model=supervisor.model or watcher.supervisor_model or fallback,
            model_is_default=supervisor.model is None,
            thinking=supervisor.thinking,
            mcp_servers={},
            tools=(),
            tool_server=(),
            bare=True,
        )
        return cls(backend, settings, watcher, watching, fallback)


def _mcp_server(config: McpServerConfig) -> McpServer:
    return McpServer(config.command_line, config.env, config.url or "", config.headers)
