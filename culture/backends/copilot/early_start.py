"""
Starting the Copilot program before its SDK is imported.

Each takes about a second, and a resting agent waits for both when it wakes. Side by side, they take
little more than the program alone (``make bench ARGS=waking``).
"""

import subprocess

from culture.backends.common.commands import in_new_session
from culture.backends.copilot.program import CopilotSetup
from culture.contracts.settings import RunnerSettings

_TOKEN_VARIABLE = "COPILOT_SDK_AUTH_TOKEN"


def start_program(setup: CopilotSetup, settings: RunnerSettings) -> subprocess.Popen[bytes]:
    """Start it exactly as the SDK would. A test compares the two."""
    command = [*in_new_session(setup.command), "--headless", "--no-auto-update"]
    command += ["--log-level", "info"]
    environment = {**setup.environment, "COPILOT_RUNTIME_PROCESS_FILE_LOGGING": "1"}
    if setup.token and not setup.provider:
        command += ["--auth-token-env", _TOKEN_VARIABLE]
        environment[_TOKEN_VARIABLE] = setup.token
    if setup.token or setup.provider:
        command.append("--no-auto-login")
    if setup.base_directory:
        environment["COPILOT_HOME"] = str(setup.base_directory)
    return subprocess.Popen(
        [*command, "--stdio"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        cwd=str(settings.directory),
        env=environment,
    )
