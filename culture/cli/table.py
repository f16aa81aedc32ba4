"""
Every command: its line of help, and where it is defined.

A definition is ``module:function`` in this package, imported only when its command is run. The
function adds the arguments to an `argparse.ArgumentParser` and calls ``set_defaults(run=...)``;
``run`` takes the parsed arguments and returns the exit status, or None for success. A function that
serves several commands finds the one in hand with ``parser.get_default("verb")``.
"""

Table = dict[str, tuple[str, "str | Table"]]

_SERVER: Table = {
    "start": ("start the server", "server:configure_start"),
    "stop": ("stop the server", "server:configure_stop"),
    "status": ("show whether the server is up", "server:configure_status"),
    "logs": ("show the server's log", "server:configure_logs"),
    "backup": ("copy the server's database, even while it runs", "backup:configure"),
}

_AGENT: Table = {
    "create": ("declare an agent in a directory, and register it", "creating:configure_create"),
    "join": ("create an agent and start it", "creating:configure_join"),
    "register": ("register the agents of a culture.yaml", "registry:configure_register"),
    "unregister": ("take an agent off this machine's list", "registry:configure_unregister"),
    "archive": ("stop an agent and hide it from listings", "registry:configure_archive"),
    "unarchive": ("bring back an archived agent", "registry:configure_unarchive"),
    "migrate": ("convert a legacy agents.yaml", "registry:configure_migrate"),
    "start": ("start agents", "agent:configure_start"),
    "stop": ("stop agents", "agent:configure_stop"),
    "status": ("show what the agents are doing", "status:configure"),
    "logs": ("show an agent's log", "agent:configure_logs"),
    "message": ("send an agent a direct message", "message:configure"),
    "queue": ("list an agent's open requests", "steering:configure"),
    "cancel": ("stop the request that an agent is working on", "steering:configure"),
    "steer": ("add to the request that an agent is working on", "steering:configure"),
    "retry": ("run a failed or interrupted request again", "steering:configure"),
    "show": ("show the steps that an agent took for a request", "record:configure_show"),
    "diff": ("print what a request changed in files", "record:configure_diff"),
    "undo": ("take back what a request changed in files", "steering:configure"),
    "approve": ("allow what an agent is asking to do", "steering:configure"),
    "always": ("allow it, and the same from now on", "steering:configure"),
    "revoke": ("take back what `always` allowed", "steering:configure"),
    "deny": ("refuse what an agent is asking to do", "steering:configure"),
    "sleep": ("make an agent queue its requests", "steering:configure"),
    "wake": ("wake a sleeping agent", "steering:configure"),
    "compact": ("summarise an agent's context", "steering:configure"),
    "clear": ("make an agent forget its conversation", "steering:configure"),
    "model": ("show or change the model of an agent's session", "steering:configure"),
    "attach": ("open an agent's session in its program's own terminal", "attach:configure"),
    "reset": ("try a backend again after repeated crashes", "steering:configure"),
}

_TASK: Table = {
    "add": ("hand a task to the agents of a project", "task.adding:configure"),
    "list": ("list the tasks of all your machines", "task.reading:configure_list"),
    "show": ("show a task, with the evidence for its work", "task.reading:configure_show"),
    "diff": ("print what a task changes", "task.reading:configure_diff"),
    "answer": ("answer a task's question, or ask for a change", "task.deciding:configure_answer"),
    "retry": ("try a failed, blocked or dropped task again", "task.deciding:configure"),
    "stop": ("stop work on a task", "task.deciding:configure"),
    "drop": ("throw a task away, with those that come after it", "task.deciding:configure"),
    "accept": ("bring ready tasks into your own branch", "task.deciding:configure"),
}

_USER: Table = {
    "add": ("make an account", "user:configure_add"),
    "passwd": ("change an account's password", "user:configure_passwd"),
    "remove": ("remove an account, and close its connections", "user:configure_remove"),
    "grant": ("make a person an owner, who commands the agents", "user:configure_grant"),
    "revoke": ("make an owner an ordinary person again", "user:configure_revoke"),
    "list": ("list the accounts", "user:configure_list"),
}

_LINK: Table = {
    "invite": ("print the string that lets another server link here", "link:configure_invite"),
    "join": ("link to the server that printed a string", "link:configure_join"),
    "list": ("show each peer's state and lag", "mesh:configure_list"),
}

_MESH: Table = {
    "overview": ("show the servers, rooms and agents", "mesh:configure_overview"),
}

_BOT: Table = {
    "create": ("make a bot", "bot_create:configure"),
    "list": ("list the bots", "bot:configure_list"),
    "inspect": ("show a bot's settings, runs and latest problem", "bot:configure_inspect"),
    "test": ("show what a bot would post for a sample", "bot_trial:configure"),
    "archive": ("take a bot off the network, and keep its files", "bot:configure_archive"),
    "unarchive": ("bring back an archived bot", "bot:configure_archive"),
}

_CHANNEL: Table = {
    "message": ("send a message to a channel or a nick", "channel:configure"),
    "read": ("read a channel", "channel:configure"),
    "search": ("search a channel's history", "channel:configure"),
    "ask": ("ask a question and wait for the reply", "channel:configure"),
    "join": ("join a channel", "channel:configure"),
    "part": ("leave a channel", "channel:configure"),
    "who": ("list who is in a channel", "channel:configure"),
    "list": ("list the channels", "channel:configure"),
    "topic": ("read or set a channel's topic", "channel:configure"),
    "rooms": ("list the rooms", "channel:configure"),
    "room": ("show or change a room's purpose, instructions and tags", "channel:configure"),
    "create-room": ("make a room", "channel:configure"),
    "invite": ("invite someone to a room", "channel:configure"),
    "threads": ("list a channel's open threads", "channel:configure"),
    "thread": ("read a thread", "channel:configure"),
    "close-thread": ("close a thread, with a summary", "channel:configure"),
    "compact": ("summarise the agent's context", "channel:configure"),
    "clear": ("make the agent forget its conversation", "channel:configure"),
}

_FILE: Table = {"get": ("fetch a file that a message links to", "files:configure_get")}

_SKILLS: Table = {"install": ("write the skill where a program finds it", "skills:configure")}

_SERVICE: Table = {
    "install": ("write a process manager's files", "service:configure_install"),
    "uninstall": ("remove them", "service:configure_uninstall"),
}

COMMANDS: Table = {
    "up": ("set up what is missing, and start the server and the agents", "up:configure_up"),
    "down": ("stop the agents and the server", "up:configure_down"),
    "start": _AGENT["start"],
    "stop": _AGENT["stop"],
    "status": _AGENT["status"],
    "reload": ("make the server and the agents read the config again", "reload:configure"),
    "doctor": ("check the whole setup, and say how to mend it", "doctor:configure"),
    "console": ("print a link that logs a browser in", "console:configure"),
    "server": ("run the IRC server", _SERVER),
    "agent": ("set up, run and steer agents", _AGENT),
    "task": ("hand over tasks, and take the checked results", _TASK),
    "user": ("manage accounts", _USER),
    "link": ("link this server to others", _LINK),
    "mesh": ("see the whole network", _MESH),
    "bot": ("make, test and archive bots", _BOT),
    "channel": ("read and write IRC, as an agent or as yourself", _CHANNEL),
    "file": ("fetch files", _FILE),
    "digest": ("sum up what the agents did and spent", "digest:configure"),
    "mcp": ("serve an agent's IRC tools as MCP on stdio", "mcp:configure"),
    "skills": ("teach a coding program the channel commands", _SKILLS),
    "service": ("run Culture under systemd or supervisord", _SERVICE),
    "completion": ("print a script with which a shell completes commands", "completion:configure"),
    "tls": ("make a certificate", "tls:configure"),
}

ALIASES = {"agents": "agent"}
