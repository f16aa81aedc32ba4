"""What the user's own Codex configuration forbids."""

from dataclasses import dataclass, field

from culture.backends.codex.user_config import table
from culture.backends.common.jsonrpc import Json

WORKSPACE = ":workspace_roots"

_WRITING_PROFILES = (":workspace", ":danger-full-access")
_DENIALS = ("deny", "none")


@dataclass(frozen=True)
class Restrictions:
    """The parts of the user's sandbox that are stricter than ours."""

    read_only: bool = False
    denied_files: Json = field(default_factory=dict)
    network: Json = field(default_factory=dict)  # Empty unless there are rules for domains.

    @property
    def opens_domains(self) -> bool:
        """Whether a command can reach some domains though the model never asked for the network."""
        return "allow" in table(self.network, "domains").values()


def restrictions_in(config: Json) -> Restrictions:
    """Where the user has both ``sandbox_mode`` and a profile, each of them holds."""
    profiles, base = _chosen_profiles(config)
    denied: Json = {}
    for profile in profiles:
        _add_denials(denied, table(profile, "filesystem"))
    read_only = config.get("sandbox_mode") == "read-only"
    if config.get("default_permissions"):
        read_only |= not _writes_in_project(profiles, base)
    proxy = table(table(config, "features"), "network_proxy")
    networks = [proxy, *(table(profile, "network") for profile in profiles)]
    return Restrictions(read_only, denied, _network_rules(networks))


def _chosen_profiles(config: Json) -> tuple[list[Json], str]:
    """The user's profile, then those that it extends; and the built-in one where they end."""
    unseen, chosen = dict(table(config, "permissions")), []
    name = str(config.get("default_permissions"))
    while profile := table(unseen, name):
        del unseen[name]  # So that a circle of profiles ends.
        chosen.append(profile)
        name = str(profile.get("extends"))
    return chosen, name


def _writes_in_project(profiles: list[Json], base: str) -> bool:
    for profile in profiles:
        rules = table(profile, "filesystem")
        access = table(rules, WORKSPACE).get(".") or rules.get(WORKSPACE)
        if isinstance(access, str):
            return access == "write"
    return base in _WRITING_PROFILES


def _add_denials(denied: Json, rules: Json) -> None:
    for path, access in rules.items():
        if access in _DENIALS:
            denied[path] = "deny"
        elif path == "glob_scan_max_depth" and access:
            denied.setdefault(path, access)
        elif isinstance(access, dict) and denied.get(path) != "deny":
            below = denied.get(path, {})
            _add_denials(below, access)
            if below:
                denied[path] = below


def _network_rules(networks: list[Json]) -> Json:
    """An earlier table overrides a later one. What they open of Unix sockets is left out."""
    rules: Json = {}
    domains: Json = {}
    for network in reversed(networks):
        domains |= table(network, "domains")
        for key in ("mode", "allow_local_binding", "allow_upstream_proxy"):
            if network.get(key) is not None:
                rules[key] = network[key]
    return {**rules, "domains": domains} if domains else {}
