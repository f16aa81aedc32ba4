"""The ledger's schema. Add to the end; never edit a migration that has been released."""

MIGRATIONS = (
    """
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        msgid TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        author TEXT NOT NULL,
        account TEXT,
        target TEXT NOT NULL COLLATE NOCASE,
        thread TEXT NOT NULL,
        trace TEXT NOT NULL,
        chain_root TEXT NOT NULL,
        chain_hops INTEGER NOT NULL,
        chain_account TEXT,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        not_before REAL NOT NULL,
        limit_hits INTEGER NOT NULL,
        told TEXT NOT NULL,
        pasting_until REAL NOT NULL,
        follows INTEGER,
        changed_at REAL NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX requests_by_state ON requests (state, number);
    CREATE INDEX requests_by_paste ON requests (pasting_until);
    CREATE INDEX requests_by_change ON requests (changed_at);
    CREATE TABLE pasted (
        request INTEGER NOT NULL,
        characters INTEGER NOT NULL,
        fences INTEGER NOT NULL,
        line TEXT NOT NULL,
        PRIMARY KEY (request, characters)
    );
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        target TEXT NOT NULL,
        notice INTEGER NOT NULL,
        tags TEXT NOT NULL,
        fallback TEXT,
        text TEXT NOT NULL
    );
    CREATE TABLE heard (id INTEGER PRIMARY KEY, msgid TEXT NOT NULL UNIQUE);
    CREATE TABLE chain_turns (root TEXT, turn TEXT, at REAL NOT NULL, PRIMARY KEY (root, turn));
    CREATE TABLE stopped_chains (root TEXT PRIMARY KEY, at REAL NOT NULL);
    CREATE TABLE spending (
        at REAL NOT NULL,
        turns INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        cost REAL NOT NULL
    );
    CREATE INDEX spending_by_time ON spending (at);
    CREATE TABLE memory (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    """
    ALTER TABLE requests RENAME COLUMN reason TO detail;
    ALTER TABLE requests ADD COLUMN reason TEXT;
    UPDATE requests SET reason = 'usage_limit' WHERE detail = 'the usage limit';
    UPDATE requests SET told = CASE told
        WHEN 'queue' THEN 'behind' WHEN 'sleep' THEN 'asleep' WHEN 'chore' THEN 'compacting'
        WHEN 'limit' THEN 'usage_limit' ELSE told END;
    ALTER TABLE requests ADD COLUMN identity TEXT NOT NULL DEFAULT '';
    ALTER TABLE requests ADD COLUMN from_person INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0;
    -- Until the server has said where an old request was made, it has a private place to itself.
    ALTER TABLE requests ADD COLUMN place TEXT NOT NULL DEFAULT '';
    UPDATE requests SET place = iif(kind = 'dm', 'dm', 'channel') || ' unknown-' || number;
    INSERT INTO memory SELECT 'unplaced', 'true' FROM requests LIMIT 1;

    ALTER TABLE requests ADD COLUMN attempt INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE requests ADD COLUMN serial INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX requests_by_serial ON requests (serial);
    ALTER TABLE requests ADD COLUMN asked_at REAL NOT NULL DEFAULT 0;
    UPDATE requests SET asked_at = changed_at;
    ALTER TABLE requests ADD COLUMN began_at REAL;
    ALTER TABLE requests ADD COLUMN seconds REAL NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN spent TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE requests ADD COLUMN denied INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN answer_key TEXT NOT NULL DEFAULT '';

    ALTER TABLE requests ADD COLUMN steps INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN changes TEXT;

    ALTER TABLE requests ADD COLUMN for_owner INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN deferred INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE requests ADD COLUMN cure TEXT NOT NULL DEFAULT '';
    ALTER TABLE requests ADD COLUMN continues TEXT NOT NULL DEFAULT '';
    ALTER TABLE requests ADD COLUMN job TEXT;
    CREATE TABLE delegations (key TEXT PRIMARY KEY, msgid TEXT UNIQUE, request INTEGER NOT NULL);
    ALTER TABLE pasted ADD COLUMN msgid TEXT;
    CREATE TABLE unadded_tasks (msgid TEXT PRIMARY KEY, chat TEXT NOT NULL, text TEXT NOT NULL);
    CREATE TABLE news (msgid TEXT NOT NULL UNIQUE, chat TEXT NOT NULL);
    INSERT INTO memory SELECT 'settled', json_array(changed_at) FROM requests
    ORDER BY changed_at DESC LIMIT 1;
    DELETE FROM memory WHERE name = 'joined';

    CREATE TABLE outgoing (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        target TEXT NOT NULL,
        token TEXT NOT NULL,
        fallback_target TEXT,
        fallback_token TEXT NOT NULL,
        request INTEGER,
        tags TEXT NOT NULL,
        text TEXT NOT NULL
    );
    INSERT INTO outgoing
    SELECT id, key, CASE WHEN fallback = '#' THEN 'alert' WHEN notice THEN 'notice'
                    ELSE 'message' END,
           target, '', nullif(nullif(fallback, '#'), target), '', NULL, tags, text
    FROM outbox;
    DROP TABLE outbox;

    CREATE TABLE sessions (
        folder TEXT PRIMARY KEY,
        place TEXT UNIQUE,  -- NULL for the session that heard everyone, until someone inherits it.
        name TEXT NOT NULL,
        used_at REAL NOT NULL,
        lost INTEGER NOT NULL DEFAULT 0  -- Its conversation is gone, and nobody has been told.
    );
    CREATE TABLE conversations (
        folder TEXT NOT NULL,
        program TEXT NOT NULL,  -- The backend and the directory.
        id TEXT NOT NULL,
        used INTEGER NOT NULL DEFAULT 1,  -- It has had a turn, so there is something to lose.
        notes INTEGER NOT NULL DEFAULT 0,  -- How many of its task's notes it has been given.
        PRIMARY KEY (folder, program)
    );
    CREATE TABLE session_models (
        folder TEXT NOT NULL, program TEXT NOT NULL, model TEXT NOT NULL,
        PRIMARY KEY (folder, program)
    );
    INSERT INTO conversations (folder, program, id)
    SELECT '', substr(name, length('session of ') + 1), json_extract(value, '$') FROM memory
    WHERE name LIKE 'session of %' AND value != 'null';
    INSERT INTO sessions (folder, place, name, used_at)
    SELECT '', NULL, '', CAST(strftime('%s') AS REAL) FROM conversations LIMIT 1;
    DELETE FROM memory WHERE name LIKE 'session of %';

    CREATE TABLE chores (
        place TEXT NOT NULL,
        name TEXT NOT NULL,
        kind TEXT NOT NULL,
        reply_to TEXT,
        argument TEXT NOT NULL,
        UNIQUE (place, kind)
    );

    CREATE TABLE spans (
        id INTEGER PRIMARY KEY,
        request INTEGER NOT NULL,
        before TEXT NOT NULL,
        after TEXT,
        is_undo INTEGER NOT NULL DEFAULT 0,
        is_late INTEGER NOT NULL DEFAULT 0,
        told INTEGER NOT NULL DEFAULT 0  -- Its diff is in the outbox, or has been sent.
    );
    CREATE INDEX spans_by_request ON spans (request);
    CREATE TABLE undo_notes (request INTEGER PRIMARY KEY, undone INTEGER NOT NULL);

    CREATE TABLE standing_approvals (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        digest TEXT NOT NULL UNIQUE,
        summary TEXT NOT NULL,
        place TEXT NOT NULL,
        owner TEXT NOT NULL
    );
    INSERT OR IGNORE INTO standing_approvals (digest, summary, place, owner)
    SELECT each.value, '', 'open', '' FROM memory, json_each(memory.value) AS each
    WHERE name = 'always';
    DELETE FROM memory WHERE name = 'always';
    """,
    """
    CREATE TABLE files (
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        size INTEGER NOT NULL,
        type TEXT NOT NULL,
        msgid TEXT NOT NULL,
        place TEXT NOT NULL,
        conversation TEXT NOT NULL,  -- The message's target and thread.
        identity TEXT NOT NULL,
        said_at REAL NOT NULL,  -- By the server's clock.
        heard_at REAL NOT NULL
    );
    CREATE INDEX files_by_id ON files (id);
    CREATE INDEX files_by_message ON files (msgid);
    CREATE INDEX files_by_sender ON files (identity, said_at);
    CREATE TABLE attached_files (request TEXT, msgid TEXT, PRIMARY KEY (request, msgid));
    """,
)
