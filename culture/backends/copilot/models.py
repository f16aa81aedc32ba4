"""Which model a session asks for."""

import copilot

from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

# Shown for the program's own model, which it chooses only when a turn begins.
NOT_YET_CHOSEN = "Copilot's default"


async def offered_models(client: copilot.CopilotClient) -> tuple[str, ...]:
    """The models of GitHub's service that this account may use."""
    models = await client.list_models()
    return tuple(
        each.id for each in models if not (each.policy and each.policy.state == "disabled")
    )


def model_on_github(settings: RunnerSettings, offered: tuple[str, ...]) -> str | None:
    """None leaves the choice to the program."""
    if settings.model is None or settings.model in offered:
        return settings.model
    if settings.model_is_default:
        return None
    raise BackendError(
        f"Copilot does not offer the model {settings.model}; it offers {', '.join(offered)}"
    )
