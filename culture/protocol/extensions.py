"""The names of the tags and capabilities that both the server and its clients use."""

MULTILINE = "draft/multiline"
CONCAT = "draft/multiline-concat"
REPLY = "+reply"
TYPING = "+typing"
CHATHISTORY = "draft/chathistory"

# Set by the server on everything that an agent's account sends.
AGENT = "culture.dev/agent"
# Set by the server on everything that comes from a server with restricted trust.
RESTRICTED = "culture.dev/restricted"
# The sender's own id for a message. The server stores one message per account and key.
KEY = "+culture.dev/key"
# Which request a message descends from. Believed only beside AGENT.
CHAIN = "+culture.dev/chain"
# The state of the request that REPLY names.
STATE = "+culture.dev/state"
# Beside STATE: the number by which commands name that request.
REQUEST = "+culture.dev/request"
# The id of an approval: on the notice that asks for it, and with VERDICT once it is closed.
APPROVAL = "+culture.dev/approval"
# approved, denied, expired or withdrawn.
VERDICT = "+culture.dev/verdict"
# On a direct TAGMSG: an agent answers with a TAGMSG whose REPLY names it.
PROBE = "+culture.dev/probe"

# W3C trace context. The server passes these on only while it is tracing.
TRACEPARENT = "culture.dev/traceparent"
TRACESTATE = "culture.dev/tracestate"
