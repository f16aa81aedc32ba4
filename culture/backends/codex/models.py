"""Choosing among the models that Codex offers."""

from dataclasses import replace

from culture.backends.common.jsonrpc import Json
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings


def offered_models(catalog: list[Json]) -> tuple[str, ...]:
    return tuple(entry["model"] for entry in catalog if not entry["hidden"])


def with_offered_model(settings: RunnerSettings, catalog: list[Json]) -> RunnerSettings:
    """An empty ``catalog`` means that the provider's models are not known."""
    if not catalog or settings.model in (None, *(entry["model"] for entry in catalog)):
        return settings
    if settings.model_is_default:
        return replace(settings, model=None)
    offered = ", ".join(offered_models(catalog))
    raise BackendError(f"Codex does not offer the model {settings.model}; it offers: {offered}")


def own_model(config: Json, catalog: list[Json]) -> str | None:
    """The one that Codex takes for a new thread when it is given none."""
    defaults = (entry["model"] for entry in catalog if entry["isDefault"])
    return config.get("model") or next(defaults, None)
