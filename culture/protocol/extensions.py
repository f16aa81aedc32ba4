"""The names of the tags and capabilities that both the server and its clients use."""

MULTILINE = "draft/multiline"
CONCAT = "draft/multiline-concat"
REPLY = "+reply"
TYPING = "+typing"
CHATHISTORY = "draft/chathistory"
# A capability: do not put me back in the channels that my account was in.
NO_REJOIN = "culture.dev/no-rejoin"

# Set by the server on everything that an agent's account sends.
AGENT = "culture.dev/agent"
# The sender's own id for a message. The server stores one message per account and key.
KEY = "+culture.dev/key"
# Which request a message descends from. Believed only beside AGENT.
CHAIN = "+culture.dev/chain"
# The state of the request that REPLY names.
STATE = "+culture.dev/state"
