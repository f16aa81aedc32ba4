"""The password with which an agent logs in."""

from secrets import token_urlsafe

from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.problems import ConfigError, Problem
from culture.config.saving import save


def agent_password(home: Home, agent: AgentConfig) -> str:
    """From ``password_file``; or else its own, from which a server in this home enrols it."""
    path = agent.password_file or home.enrolment(agent.nick)
    try:
        if not agent.password_file and not path.exists():
            home.create(path.parent.parent, path.parent)
            save(path, token_urlsafe(32))
        password = path.read_text(encoding="utf-8-sig").rstrip("\n")
        shared = path.stat().st_mode & 0o077
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError([Problem(path, None, f"cannot read the password: {error}")]) from None
    if shared:
        raise ConfigError([Problem(path, None, f"others can read it; run `chmod 600 {path}`")])
    if not password or "\n" in password:
        raise ConfigError([Problem(path, None, "must hold the password, on one line")])
    return password
