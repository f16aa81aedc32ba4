"""The server.yaml that Culture writes when there is none."""

from pathlib import Path

from culture.config.document import Document

_TEMPLATE = """\
# Culture's settings for this machine. docs/configuration.md lists every key.
# After a change, run `culture reload`. It names any key that needs a restart.

server:
  name: culture  # Every nick starts with this and a hyphen.
  host: localhost  # Only this machine can connect.
  port: 6667
  http_port: 7680

# From sleep_start to sleep_end, agents queue their requests. `off` keeps them awake.
sleep_start: "23:00"
sleep_end: "08:00"

# Alerts go to a channel, and also to a Discord or Slack webhook if there is a url.
# webhooks:
#   irc_channel: "#alerts"
#   url: https://hooks.example.com/culture

# A second session watches each agent, and speaks up when it goes in circles.
# supervisor:
#   enabled: false

# Each agent's name, and the directory that holds its culture.yaml.
# `culture agent create`, `register` and `unregister` keep this list.
agents:
"""


def first_config(path: Path) -> Document:
    """It says what the defaults are, so writing it changes nothing."""
    return Document(path, _TEMPLATE)
