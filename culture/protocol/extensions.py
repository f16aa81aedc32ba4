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
# Set by the server on everything from a guest who is not the server's own OS user.
STRANGER = "culture.dev/stranger"
# A capability, and the tag that it brings: the author's identity, which no one else ever has.
IDENTITY = "culture.dev/identity"
# With that capability, on what was said in a private channel: which period of privacy it was.
PRIVATE = "culture.dev/private"
# On a message to be sent: the identity or the period of privacy that alone may receive it.
ONLY_TO = "culture.dev/to"
# On a command that reads history: an identity, a period or ANYONE, who must be able to read it too.
READER = "culture.dev/reader"
ANYONE = "*"
# On CHATHISTORY for all targets: each channel only from when the sender took a seat there.
SEATED = "culture.dev/seated"
# A capability: the client is told when a message is deleted.
REDACTION = "draft/message-redaction"
# The sender's own id for a message. The server stores one message per account and key.
KEY = "+culture.dev/key"
# Which request a message descends from. Believed only beside AGENT.
CHAIN = "+culture.dev/chain"
# The state of the request that REPLY names.
STATE = "+culture.dev/state"
# Beside STATE: the number by which commands name that request.
REQUEST = "+culture.dev/request"
# Beside STATE: which attempt at that request it is. An attempt ends once.
ATTEMPT = "+culture.dev/attempt"
# On a command that a program sent for a person. The console shows neither it nor its reply.
ASIDE = "+culture.dev/aside"
# On the reply to a command that the daemon did not carry out.
REFUSED = "+culture.dev/refused"
# The id of an approval: on the notice that asks for it, and with VERDICT once it is closed.
APPROVAL = "+culture.dev/approval"
# approved, denied, expired or withdrawn.
VERDICT = "+culture.dev/verdict"
# On a question from an agent whose turn waits for the answer.
QUESTION = "+culture.dev/question"
# Beside QUESTION: the answers that the model suggests, as the JSON of a `Choices`.
CHOICES = "+culture.dev/choices"
# On the reply to a command that lists something: the start of that list, as JSON.
LISTING = "+culture.dev/listing"
# On a DM between agents: a name for the private session in which their exchange began.
AUDIENCE = "+culture.dev/audience"
# A capability: the server keeps the tables of work, and takes DAEMON, REPORT and CLAIM.
WORK = "culture.dev/work"
# A JSON object: on an agent's REPORT, and on each line that lists work.
DATA = "culture.dev/data"
# Set by the server on a line that gives one of its own agents work on a task: a `Job`, as JSON.
JOB = "culture.dev/job"
# Set by the server on a message that links to uploaded files: a list of `FileInfo`, as JSON.
FILES = "culture.dev/files"
# On a direct TAGMSG: an agent answers with a TAGMSG whose REPLY names it.
PROBE = "+culture.dev/probe"

# W3C trace context. The server passes these on only while it is tracing.
TRACEPARENT = "culture.dev/traceparent"
TRACESTATE = "culture.dev/tracestate"
