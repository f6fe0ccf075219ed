"""The run store's format. Append a migration to change it: the format version is the number of migrations."""

import sqlite3
from pathlib import Path

from prm_factory.errors import UsageError

MIGRATIONS = [
    """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON

    CREATE TABLE tasks (
        position INTEGER PRIMARY KEY,  -- in the task source, from 0
        row TEXT NOT NULL,             -- JSON, as read
        done INTEGER NOT NULL DEFAULT 0,
        skipped TEXT                   -- the reason
    );

    -- What the model wrote. Rows of these two tables are never changed or deleted.
    CREATE TABLE prefixes (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
    CREATE TABLE generations (
        prefix INTEGER NOT NULL REFERENCES prefixes,
        sample INTEGER NOT NULL,
        text TEXT NOT NULL,
        finished INTEGER NOT NULL,
        token_count INTEGER NOT NULL,
        tokens BLOB,  -- little-endian uint32; kept where the prefix is a bare prompt, so for possible solutions
        UNIQUE (prefix, sample)
    );

    CREATE TABLE solutions (
        task INTEGER NOT NULL REFERENCES tasks,
        number INTEGER NOT NULL,
        finished INTEGER,        -- null for a given solution whose row does not say
        steps TEXT NOT NULL,     -- JSON: [text, separator] for each step
        prefixes TEXT NOT NULL,  -- JSON: the valued prefix before each step, or null
        PRIMARY KEY (task, number)
    );

    -- What the verifier said. Both can be rebuilt from the tables above.
    CREATE TABLE solution_verdicts (
        task INTEGER NOT NULL REFERENCES tasks,
        number INTEGER NOT NULL,
        status TEXT NOT NULL,
        answer TEXT,
        detail TEXT NOT NULL,
        PRIMARY KEY (task, number)
    );
    CREATE TABLE rollout_verdicts (
        task INTEGER NOT NULL REFERENCES tasks,
        prefix INTEGER NOT NULL REFERENCES prefixes,
        sample INTEGER NOT NULL,
        status TEXT NOT NULL,
        PRIMARY KEY (task, prefix, sample)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE tasks ADD messages TEXT;       -- JSON: the prompt. Null for a math task, whose row gives it
    ALTER TABLE tasks ADD written_tests TEXT;  -- JSON: the asserts that the model wrote for a task with none

    -- Numbers beyond a task's solutions are the bare prompt's further samples.
    ALTER TABLE solution_verdicts ADD execution TEXT;  -- JSON
    ALTER TABLE solution_verdicts ADD findings TEXT;   -- JSON
    """,
    """
    ALTER TABLE tasks ADD cap INTEGER NOT NULL DEFAULT 0;  -- the k of the search that valued it, if one did

    -- What judges said. Never changed or deleted. The key is a hash of the judge and the question.
    CREATE TABLE replies (
        key BLOB PRIMARY KEY,
        judge TEXT NOT NULL,
        text TEXT NOT NULL,
        finished INTEGER NOT NULL,
        token_count INTEGER NOT NULL
    );
    """,
]


def connect(path: Path) -> sqlite3.Connection:
    """Open or create a store, in the current format."""
    db = sqlite3.connect(path)
    try:
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise UsageError(f"{path} has format {version}, newer than {len(MIGRATIONS)}; upgrade prm-factory")
        # A commit then survives the death of the process without waiting for the disk.
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        for number, migration in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN; {migration}; PRAGMA user_version = {number}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db
