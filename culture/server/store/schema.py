"""The database's migrations. Add to the end; never edit one that has been released."""

APPLICATION_ID = 0x43554C54

MIGRATIONS: list[list[str]] = [
    [
        """
        CREATE TABLE events (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            arrived INTEGER NOT NULL,  -- Milliseconds, by the wall clock: see arrivals.py.
            origin TEXT NOT NULL,
            sequence INTEGER NOT NULL,
            time INTEGER NOT NULL,
            msgid TEXT NOT NULL UNIQUE,
            kind TEXT NOT NULL,
            source TEXT NOT NULL,
            author TEXT NOT NULL,
            target TEXT NOT NULL,
            recipient TEXT,
            place TEXT,  -- Set on what history shows.
            key TEXT,
            tags TEXT,
            data TEXT,
            text TEXT
        )
        """,
        "CREATE INDEX by_place ON events (place) WHERE place IS NOT NULL",
        "CREATE INDEX direct_from ON events (author) WHERE recipient IS NOT NULL",
        "CREATE INDEX direct_to ON events (recipient) WHERE recipient IS NOT NULL",
        "CREATE UNIQUE INDEX by_key ON events (author, key) WHERE key IS NOT NULL",
        """
        CREATE INDEX by_thread
        ON events (place, lower(json_extract(tags, '$."agentirc.io/thread"')))
        WHERE instr(tags, '"agentirc.io/thread"')
        """,
        """
        CREATE INDEX closed_threads
        ON events (place, lower(json_extract(tags, '$."agentirc.io/thread"')))
        WHERE instr(tags, '"culture.dev/thread-closed"')
        """,
        """
        CREATE TABLE rooms (
            room TEXT NOT NULL,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            writer TEXT NOT NULL,
            version INTEGER NOT NULL,
            time INTEGER NOT NULL,
            origin TEXT NOT NULL,
            sequence INTEGER NOT NULL,
            PRIMARY KEY (room, key)
        ) WITHOUT ROWID
        """,
        "CREATE TABLE origins (origin TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID",
        """
        CREATE TABLE accounts (
            name TEXT PRIMARY KEY COLLATE NOCASE,
            identity TEXT NOT NULL UNIQUE,
            agent INTEGER NOT NULL,
            salt BLOB NOT NULL,
            stored_key BLOB NOT NULL,
            server_key BLOB NOT NULL,
            iterations INTEGER NOT NULL
        )
        """,
        # This server's events that may cross a link, with the terms on which they may.
        "CREATE TABLE outgoing (position INTEGER PRIMARY KEY, terms TEXT NOT NULL)",
        """
        CREATE TABLE remote_accounts (
            name TEXT PRIMARY KEY COLLATE NOCASE,
            identity TEXT NOT NULL,
            server TEXT NOT NULL
        ) WITHOUT ROWID
        """,
        """
        CREATE TABLE records (
            owner TEXT NOT NULL,
            collection TEXT NOT NULL,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            PRIMARY KEY (owner, collection, key)
        ) WITHOUT ROWID
        """,
        """
        CREATE VIRTUAL TABLE trigrams USING fts5 (
            text, content='', columnsize=0, detail=none, tokenize='trigram case_sensitive 1'
        )
        """,
    ],
    [
        "ALTER TABLE accounts ADD COLUMN owner INTEGER NOT NULL DEFAULT 0",
        # Until this version, every person's account was an owner.
        "UPDATE accounts SET owner = 1 WHERE NOT agent",
        "CREATE INDEX owners ON accounts (name) WHERE owner",
        "CREATE INDEX remote_identities ON remote_accounts (identity)",
        """
        INSERT INTO records SELECT '', 'server', 'has_had_owner', 'true'
        WHERE EXISTS (SELECT 1 FROM accounts WHERE owner)
        """,
    ],
    [
        """
        CREATE TABLE agents (
            identity TEXT PRIMARY KEY,
            name TEXT COLLATE NOCASE,  -- These two are set while a linked server has the agent.
            server TEXT,
            last_seen REAL,
            status TEXT,
            serial INTEGER NOT NULL DEFAULT 0,
            heard_serial INTEGER NOT NULL DEFAULT 0,
            heard TEXT NOT NULL DEFAULT '',
            heard_at REAL NOT NULL DEFAULT 0,
            instances TEXT NOT NULL DEFAULT '[]'  -- Of its daemon. The last is the current one.
        ) WITHOUT ROWID
        """,
        "CREATE INDEX linked_agents ON agents (server) WHERE server IS NOT NULL",
        """
        CREATE TABLE requests (
            changed INTEGER PRIMARY KEY,  -- The position of the event that last changed it.
            agent TEXT NOT NULL,
            msgid TEXT NOT NULL,
            place TEXT NOT NULL,  -- These four say who may read it: see `Audience`.
            position INTEGER NOT NULL,
            private INTEGER NOT NULL,
            author TEXT NOT NULL,
            answer TEXT,
            report TEXT NOT NULL,
            category TEXT NOT NULL,  -- This and the rest repeat the report, for the indexes.
            number INTEGER NOT NULL,
            serial INTEGER NOT NULL,
            denied INTEGER NOT NULL,
            changed_at REAL NOT NULL,
            readers TEXT  -- Also part of `Audience`.
        )
        """,
        "CREATE UNIQUE INDEX requests_by_msgid ON requests (agent, msgid)",
        "CREATE INDEX requests_by_number ON requests (agent, number)",
        "CREATE INDEX requests_by_serial ON requests (agent, serial)",
        "CREATE INDEX requests_by_agent ON requests (agent, category)",
        "CREATE INDEX requests_by_place ON requests (place, agent, private, category)",
        """
        CREATE TABLE claims (
            agent TEXT NOT NULL,
            msgid TEXT NOT NULL,
            attempt INTEGER NOT NULL,
            instance TEXT NOT NULL,
            changed INTEGER NOT NULL,
            PRIMARY KEY (agent, msgid)
        ) WITHOUT ROWID
        """,
        """
        CREATE TABLE approvals (
            ordinal INTEGER PRIMARY KEY,
            agent TEXT NOT NULL,
            request TEXT NOT NULL,
            id TEXT NOT NULL,
            open INTEGER NOT NULL,
            changed INTEGER NOT NULL,
            report TEXT NOT NULL,
            UNIQUE (agent, request, id)
        )
        """,
        "CREATE INDEX open_approvals ON approvals (agent) WHERE open",
        "CREATE INDEX approvals_by_change ON approvals (changed)",
        """
        CREATE TABLE spending (
            agent TEXT NOT NULL,
            hour INTEGER NOT NULL,
            day TEXT NOT NULL,
            spent TEXT NOT NULL,
            changed INTEGER NOT NULL,
            PRIMARY KEY (agent, hour)
        ) WITHOUT ROWID
        """,
        "CREATE INDEX spending_by_change ON spending (changed)",
        """
        CREATE TABLE steps (
            request TEXT NOT NULL,
            agent TEXT NOT NULL,
            attempt INTEGER NOT NULL,
            ordinal INTEGER NOT NULL,  -- The report's `index`.
            kind TEXT NOT NULL,
            running INTEGER NOT NULL,
            changed INTEGER NOT NULL,
            report TEXT NOT NULL,
            UNIQUE (request, agent, attempt, ordinal)
        )
        """,
        "CREATE INDEX steps_by_change ON steps (changed)",
        "CREATE INDEX steps_by_agent ON steps (agent)",
        "CREATE INDEX running_steps ON steps (request, agent, attempt, ordinal) WHERE running",
        """
        CREATE TABLE diffs (
            request TEXT NOT NULL,
            agent TEXT NOT NULL,
            version INTEGER NOT NULL,
            part INTEGER NOT NULL,
            parts INTEGER NOT NULL,
            changed INTEGER NOT NULL,
            report TEXT NOT NULL,
            UNIQUE (request, agent, version, part)
        )
        """,
        "CREATE INDEX diffs_by_change ON diffs (changed)",
        "CREATE INDEX diffs_by_agent ON diffs (agent)",
    ],
    [
        # Until this version, a channel's record held all of its seats.
        """
        INSERT INTO records SELECT channel.key, 'seats', seat.key, seat.value
        FROM records AS channel, json_each(channel.value, '$.regulars') AS seat
        WHERE channel.owner = '' AND channel.collection = 'channels'
        """,
        """
        UPDATE records SET value = json_remove(value, '$.regulars')
        WHERE owner = '' AND collection = 'channels'
        """,
        """
        CREATE TABLE shares (
            kind TEXT NOT NULL,  -- "channels" or "rooms".
            name TEXT NOT NULL,
            maker TEXT NOT NULL,
            guests TEXT,  -- The kind of guest that the maker was, if any.
            PRIMARY KEY (kind, name)
        ) WITHOUT ROWID
        """,
        "CREATE INDEX shares_by_maker ON shares (kind, maker)",
        "CREATE INDEX shares_by_guests ON shares (kind, guests)",
    ],
    [
        """
        CREATE TABLE deliveries (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            bot TEXT NOT NULL,
            id TEXT NOT NULL,
            unchecked TEXT NOT NULL,
            tries INTEGER NOT NULL,
            size INTEGER NOT NULL,
            headers TEXT NOT NULL,
            body BLOB NOT NULL
        )
        """,
        "CREATE INDEX deliveries_by_bot ON deliveries (bot)",
    ],
    [
        """
        CREATE TABLE tasks (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT UNIQUE,  -- Its owner, and the sender's own id for it.
            root TEXT,  -- Of the chain in which an agent added it.
            record TEXT,
            state TEXT,  -- These four repeat the record, for the indexes.
            queue TEXT,  -- Set while it waits for a job.
            due REAL,
            changed_at REAL,
            changed INTEGER,  -- The log's position at that time.
            untold INTEGER,  -- It has changed since its thread was told, in the words of `said`.
            said TEXT NOT NULL DEFAULT ''
        )
        """,
        "CREATE INDEX tasks_by_state ON tasks (state, changed)",
        "CREATE INDEX tasks_by_root ON tasks (root) WHERE root IS NOT NULL",
        "CREATE INDEX waiting_tasks ON tasks (queue, due) WHERE queue IS NOT NULL",
        "CREATE INDEX untold_tasks ON tasks (number) WHERE untold",
        """
        CREATE TABLE task_order (
            earlier INTEGER NOT NULL,
            task INTEGER NOT NULL,
            PRIMARY KEY (earlier, task)
        ) WITHOUT ROWID
        """,
        "CREATE INDEX task_order_by_task ON task_order (task)",
        """
        CREATE TABLE task_notes (
            task INTEGER NOT NULL,
            ordinal INTEGER NOT NULL,
            author TEXT NOT NULL,
            text TEXT NOT NULL,
            msgid TEXT NOT NULL UNIQUE,
            UNIQUE (task, ordinal)
        )
        """,
        "CREATE TABLE jobs (msgid TEXT NOT NULL UNIQUE, record TEXT NOT NULL)",
        """
        CREATE TABLE task_copies (
            server TEXT NOT NULL,  -- A linked one, folded.
            number INTEGER NOT NULL,
            state TEXT NOT NULL,
            changed_at REAL NOT NULL,
            copy TEXT NOT NULL,
            PRIMARY KEY (server, number)
        )
        """,
    ],
    [
        """
        CREATE TABLE files (
            id TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            size INTEGER NOT NULL,
            type TEXT NOT NULL,
            owner TEXT NOT NULL,
            whole INTEGER NOT NULL,
            expires REAL  -- Set while no message is bound to it.
        ) WITHOUT ROWID
        """,
        "CREATE INDEX expiring_files ON files (expires) WHERE expires IS NOT NULL",
        "CREATE INDEX unfinished_files ON files (id) WHERE NOT whole",
        """
        CREATE TABLE file_messages (
            file TEXT NOT NULL,
            place TEXT NOT NULL,
            position INTEGER NOT NULL,
            PRIMARY KEY (file, place, position)
        ) WITHOUT ROWID
        """,
        "CREATE INDEX files_by_message ON file_messages (position)",
        "CREATE TABLE file_usage (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE TABLE long_answers (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
    ],
]
