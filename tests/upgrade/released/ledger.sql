PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
BEGIN;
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
INSERT INTO requests VALUES (1, '65b975e6acd06d230000001d.spark', 'mention', 'spark-eve', NULL, '#general', '', '', '65b975e6acd06d230000001d.spark', 0, NULL, 'done', '', 1780315219.3, 0, '', 1780315221.6, NULL, 1780315223.0, '@a build it');
INSERT INTO requests VALUES (2, '65b975e6acd06d2300000034.spark', 'mention', 'spark-ori', 'spark-ori', '#general', '', '', '65b975e6acd06d2300000034.spark', 0, 'spark-ori', 'failed', 'the model gave up', 1780315226.3, 0, '', 1780315228.6, NULL, 1780315229.0, '@a deploy it');
INSERT INTO requests VALUES (3, '65b975e6acd06d230000003d.spark', 'dm', 'spark-bob', 'spark-bob', 'spark-bob', '', '', '65b975e6acd06d230000003d.spark', 0, 'spark-bob', 'done', '', 1780315232.3, 0, '', 1780315234.6, NULL, 1780315312.0, 'My password hint is walrus');
INSERT INTO requests VALUES (4, '65b975e6acd06d2300000042.spark', 'dm', 'spark-ori', 'spark-ori', 'spark-ori', '', '', '65b975e6acd06d2300000042.spark', 0, 'spark-ori', 'queued', '', 1780315235.3, 0, 'queue', 1780315237.6, NULL, 1780315235.0, 'Draft my letter');
INSERT INTO requests VALUES (5, '65b975e6acd06d2300000046.spark', 'mention', 'spark-ori', 'spark-ori', '#vault', '', '', '65b975e6acd06d2300000046.spark', 0, 'spark-ori', 'queued', '', 1780315238.3, 0, 'queue', 1780315240.6, NULL, 1780315238.0, '@a change the vault code');
INSERT INTO outbox VALUES (1, 'aShDMQWVE_M6gclu', 'spark-bob', 0, '{"+reply": "65b975e6acd06d230000003d.spark", "+culture.dev/state": "done", "+culture.dev/request": "3", "+culture.dev/chain": "1,spark-bob,65b975e6acd06d230000003d.spark"}', NULL, 'I will remember the walrus');
INSERT INTO outbox VALUES (2, 'Qbj-C1Hn2nCHO2n_', '#alerts', 1, '{}', '#', '[agent_complete] spark-a: Finished request 3 from spark-bob in a DM, in 80 s.');
INSERT INTO heard VALUES (1, '65b975e6acd06d230000000a.spark');
INSERT INTO heard VALUES (2, '65b975e6acd06d230000000b.spark');
INSERT INTO heard VALUES (3, '65b975e6acd06d230000000c.spark');
INSERT INTO heard VALUES (4, '65b975e6acd06d230000000d.spark');
INSERT INTO heard VALUES (5, '65b975e6acd06d230000001b.spark');
INSERT INTO heard VALUES (6, '65b975e6acd06d230000001d.spark');
INSERT INTO heard VALUES (7, '65b975e6acd06d2300000023.spark');
INSERT INTO heard VALUES (8, '65b975e6acd06d2300000027.spark');
INSERT INTO heard VALUES (9, '65b975e6acd06d2300000028.spark');
INSERT INTO heard VALUES (10, '65b975e6acd06d2300000029.spark');
INSERT INTO heard VALUES (11, '65b975e6acd06d230000002a.spark');
INSERT INTO heard VALUES (12, '65b975e6acd06d230000002d.spark');
INSERT INTO heard VALUES (13, '65b975e6acd06d2300000030.spark');
INSERT INTO heard VALUES (14, '65b975e6acd06d2300000033.spark');
INSERT INTO heard VALUES (15, '65b975e6acd06d2300000034.spark');
INSERT INTO heard VALUES (16, '65b975e6acd06d2300000039.spark');
INSERT INTO heard VALUES (17, '65b975e6acd06d230000003c.spark');
INSERT INTO heard VALUES (18, '65b975e6acd06d230000003d.spark');
INSERT INTO heard VALUES (19, '65b975e6acd06d2300000042.spark');
INSERT INTO heard VALUES (20, '65b975e6acd06d2300000044.spark');
INSERT INTO heard VALUES (21, '65b975e6acd06d2300000046.spark');
INSERT INTO heard VALUES (22, '65b975e6acd06d2300000048.spark');
INSERT INTO chain_turns VALUES ('65b975e6acd06d230000001d.spark', 'spark-a 65b975e6acd06d230000001d.spark', 1780315223.0);
INSERT INTO spending VALUES (1780315219.3, 1, 0, 0, 0, 0.0);
INSERT INTO spending VALUES (1780315226.3, 1, 0, 0, 0, 0.0);
INSERT INTO spending VALUES (1780315232.3, 1, 0, 0, 0, 0.0);
INSERT INTO memory VALUES ('session of fake in {project}', '"session 0"');
INSERT INTO memory VALUES ('configured', '["#general"]');
INSERT INTO memory VALUES ('rooms', '{"R442ae9521d55": ["#py", true]}');
INSERT INTO memory VALUES ('channels', '["#py", "#vault"]');
INSERT INTO memory VALUES ('joined', '{"#general": 1780315200.0, "#py": 1780315206.0, "#vault": 1780315213.0, "#alerts": 1780315222.0}');
INSERT INTO memory VALUES ('always', '["393367e25378dfb12e3d8f0233d0173b696a2edd18a11a8d07d68f97c2ac140e"]');
INSERT INTO memory VALUES ('cursor', '["65b975e6acd06d2300000048.spark", 1780315238.0]');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('requests', 5);
COMMIT;
