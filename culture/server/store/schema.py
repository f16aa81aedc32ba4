"""The database's migrations. Add to the end; never edit one that has been released."""

APPLICATION_ID = 0x43554C54

MIGRATIONS: list[list[str]] = [
    [
        """
        CREATE TABLE events (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            arrived INTEGER NOT NULL,  -- Milliseconds. Never falls as the position rises.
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
]
