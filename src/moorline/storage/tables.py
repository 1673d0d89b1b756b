"""Every table that Moorline stores, with the database that holds it.

To add a table, add a `Schema` here, list it in `SCHEMAS`, and open it with `workspace.database(schema)`.
To change a table of `state.db`, append a step: released steps are never edited. A table of any other
database is derived, so it may instead be edited in place if that database's version is raised.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Holds what cannot be derived. All worktrees of a clone share it.
STATE_DB = "state"
# Holds what is derived from one worktree.
INDEX_DB = "index"
# Any other name is a cache: a database keyed by content, which all worktrees share.

# These are part of the file names. Raise one when its tables change shape or meaning.
INDEX_VERSION = 7
CACHE_VERSION = 1

MAX_SESSIONS = 2000
MAX_EPISODES = 50_000


class Schema(NamedTuple):
    """A group of tables that share one version number."""

    # The group's name in the table `schema_versions`.
    part: str
    database: str
    # SQL scripts. The group's version is the number of steps that have run.
    steps: Sequence[str]
    backed_up: bool = False
    # Tables with a column `run`. A row that holds a run's id is seen only inside that run until it merges.
    run_scoped: Sequence[str] = ()
    # For each table, the columns that identify a row across clones, if they are not its primary key.
    identity: Mapping[str, Sequence[str]] = {}


# Working memory: one Markdown document in each row.
WORKING = Schema(
    part="working",
    database=STATE_DB,
    backed_up=True,
    run_scoped=("working",),
    identity={"working": ("id",)},
    steps=[
        """CREATE TABLE working (
            serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
            document TEXT NOT NULL, digest TEXT NOT NULL, run TEXT NOT NULL
        )"""
    ],
)

# Changes that wait in the inbox, and the decisions on them.
PROPOSALS = Schema(
    part="proposals",
    database=STATE_DB,
    backed_up=True,
    run_scoped=("proposals",),
    identity={"proposals": ("id",)},
    steps=[
        """CREATE TABLE proposals (
            id TEXT NOT NULL, action TEXT NOT NULL, title TEXT NOT NULL, reason TEXT NOT NULL,
            author TEXT NOT NULL, created TEXT NOT NULL, revisions TEXT NOT NULL, verbatim INTEGER NOT NULL,
            state TEXT NOT NULL, decided_by TEXT NOT NULL, decided TEXT NOT NULL, note TEXT NOT NULL,
            run TEXT NOT NULL
        );
        CREATE INDEX proposals_by_id ON proposals (id);
        CREATE INDEX proposals_by_state ON proposals (state)""",
        "ALTER TABLE proposals ADD COLUMN files TEXT NOT NULL DEFAULT '[]'",
    ],
)

# How often each memory was served or withheld. The key is the short id, which is all that is known
# of a withheld memory. A row that outlives its memory is harmless.
USES = Schema(
    part="uses",
    database=STATE_DB,
    backed_up=True,
    steps=[
        """CREATE TABLE uses (
            handle TEXT PRIMARY KEY, served INTEGER NOT NULL DEFAULT 0,
            withheld INTEGER NOT NULL DEFAULT 0, last_used TEXT NOT NULL DEFAULT ''
        ) WITHOUT ROWID"""
    ],
)

# Who did what.
AUDIT = Schema(
    part="audit",
    database=STATE_DB,
    backed_up=True,
    steps=[
        """CREATE TABLE audit (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, actor TEXT NOT NULL,
            action TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
        );
        CREATE TRIGGER audit_is_bounded AFTER INSERT ON audit BEGIN
            DELETE FROM audit WHERE id <= new.id - 20000;
        END"""
    ],
)

# Agents' sessions, and the events of each.
SESSIONS = Schema(
    part="sessions",
    database=STATE_DB,
    backed_up=True,
    run_scoped=("sessions",),
    steps=[
        f"""CREATE TABLE sessions (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, goal TEXT NOT NULL, started TEXT NOT NULL,
            last_seen TEXT NOT NULL, ended TEXT, branch TEXT NOT NULL, run TEXT NOT NULL,
            events INTEGER NOT NULL DEFAULT 0, worktree TEXT NOT NULL, head TEXT NOT NULL,
            summary TEXT NOT NULL DEFAULT '', checkpoint TEXT NOT NULL DEFAULT ''
        );
        CREATE TABLE session_log (
            id INTEGER PRIMARY KEY, session TEXT NOT NULL, at TEXT NOT NULL,
            kind TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
        );
        CREATE INDEX session_log_by_session ON session_log (session, kind);
        CREATE INDEX session_commits ON session_log (subject) WHERE kind = 'commit';
        CREATE TRIGGER sessions_own_their_log AFTER DELETE ON sessions BEGIN
            DELETE FROM session_log WHERE session = old.id;
        END;
        CREATE TRIGGER sessions_are_bounded AFTER INSERT ON sessions BEGIN
            DELETE FROM sessions WHERE id IN (
                SELECT id FROM sessions ORDER BY last_seen DESC, rowid DESC LIMIT -1 OFFSET {MAX_SESSIONS}
            );
        END"""
    ],
)

# Commands that failed.
FAILURES = Schema(
    part="failures",
    database=STATE_DB,
    backed_up=True,
    run_scoped=("failures",),
    steps=[
        """CREATE TABLE failures (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, signature TEXT NOT NULL, command TEXT NOT NULL,
            exit_code INTEGER, error TEXT NOT NULL, run TEXT NOT NULL
        );
        CREATE INDEX failures_by_signature ON failures (signature);
        CREATE TRIGGER failures_are_bounded AFTER INSERT ON failures BEGIN
            DELETE FROM failures WHERE id <= new.id - 10000;
        END"""
    ],
)

# Turns of past conversations. `key` is never used twice, so the search index is up to date when it
# holds the same keys.
EPISODES = Schema(
    part="episodes",
    database=STATE_DB,
    backed_up=True,
    identity={"episodes": ("id",)},
    steps=[
        f"""CREATE TABLE episodes (
            key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL,
            session TEXT NOT NULL, at TEXT NOT NULL, prompt TEXT NOT NULL, reply TEXT NOT NULL
        );
        CREATE TRIGGER episodes_are_bounded AFTER INSERT ON episodes BEGIN
            DELETE FROM episodes WHERE key <= new.key - {MAX_EPISODES};
        END;
        CREATE TABLE transcripts (name TEXT PRIMARY KEY, size INTEGER NOT NULL, last_turn INTEGER NOT NULL)"""
    ],
)

# Digests of the commands and plugins that the user trusts. Trust is given on each machine.
TRUSTED_CONTENT = Schema(
    part="trust",
    database=STATE_DB,
    steps=["CREATE TABLE trusted_content (digest TEXT PRIMARY KEY)"],
)

# Advisory locks on paths. They describe live processes, which a backup does not hold.
LOCKS = Schema(
    part="locks",
    database=STATE_DB,
    run_scoped=("locks",),
    steps=[
        """CREATE TABLE locks (
            path TEXT NOT NULL, owner TEXT NOT NULL, reason TEXT NOT NULL, acquired TEXT NOT NULL,
            expires TEXT NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, parent INTEGER NOT NULL,
            run TEXT NOT NULL
        )"""
    ],
)

# Delegated runs and goals. They describe worktrees, which a backup does not hold.
RUNS = Schema(
    part="runs",
    database=STATE_DB,
    steps=[
        """CREATE TABLE runs (id TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE goals (id TEXT PRIMARY KEY, record TEXT NOT NULL)""",
        # The records have gained fields. The higher version makes 0.2.0 refuse them, where it would crash.
        "SELECT 1",
    ],
)

# The context that each live session has been given.
SESSION_STATE = Schema(
    part="ledger",
    database=STATE_DB,
    steps=[
        """CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, session TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL,
            value TEXT NOT NULL, UNIQUE (session, kind, key)
        );
        CREATE TRIGGER ledger_is_bounded AFTER INSERT ON ledger BEGIN
            DELETE FROM ledger WHERE id <= new.id - 50000;
        END;
        CREATE TABLE injections (id INTEGER PRIMARY KEY, times INTEGER NOT NULL, characters INTEGER NOT NULL)"""
    ],
)

# Every memory, parsed, with its anchors and tags. An unsearched memory's words are not in the search index yet.
MEMORY_INDEX = Schema(
    part="catalog",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE memories (
            key INTEGER PRIMARY KEY AUTOINCREMENT, tier TEXT, id TEXT, stamp INTEGER, handle TEXT, content TEXT,
            type TEXT, status TEXT, importance REAL, created TEXT, broken INTEGER, conditional INTEGER, guarded INTEGER,
            digest TEXT
        );
        CREATE TABLE memory_records (key INTEGER PRIMARY KEY, record TEXT);
        CREATE UNIQUE INDEX memories_by_id ON memories (id, tier);
        CREATE INDEX memories_by_handle ON memories (handle);
        CREATE INDEX memories_by_content ON memories (content);
        CREATE INDEX memories_by_type ON memories (type);
        CREATE INDEX memories_by_weight ON memories (importance, created, key, status, tier);
        CREATE INDEX memories_by_tier ON memories (tier, status, stamp);
        CREATE INDEX memories_by_created ON memories (created);
        CREATE INDEX guarded_memories ON memories (key) WHERE guarded;
        CREATE INDEX conditional_memories ON memories (key) WHERE conditional;
        CREATE INDEX broken_memories ON memories (key) WHERE broken;
        CREATE TABLE memory_anchors (
            key INTEGER, path TEXT, name TEXT, fingerprint TEXT, members TEXT, calls TEXT, reads TEXT
        );
        CREATE INDEX anchors_by_key ON memory_anchors (key);
        CREATE INDEX anchors_by_path ON memory_anchors (path);
        CREATE INDEX anchors_by_name ON memory_anchors (name);
        CREATE TABLE memory_assumptions (key INTEGER, assumption TEXT);
        CREATE INDEX assumptions_by_key ON memory_assumptions (key);
        CREATE TABLE memory_tags (key INTEGER, tag TEXT, PRIMARY KEY (key, tag)) WITHOUT ROWID;
        CREATE INDEX tags_by_name ON memory_tags (tag);
        CREATE TABLE shelves (tier TEXT PRIMARY KEY, version TEXT, subfolders TEXT);
        CREATE TABLE unsearched_memories (key INTEGER PRIMARY KEY)"""
    ],
)

# One row, with the files in which every anchor was fresh, and the file versions at which that was so.
FRESH_FILES = Schema(
    part="fresh_files",
    database=INDEX_DB,
    steps=["CREATE TABLE fresh_files (id INTEGER PRIMARY KEY, record TEXT NOT NULL)"],
)

# The version of each source file when an index last read it.
INDEXED_FILES = Schema(
    part="indexed_files",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE indexed_files (
            owner TEXT, path TEXT, stamp TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (owner, path)
        ) WITHOUT ROWID"""
    ],
)

# The distinct words of each file that is not prose, for finding where a name occurs.
FILE_WORDS = Schema(
    part="file_words",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE word_files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, version TEXT, words TEXT);
        CREATE INDEX word_file_versions ON word_files (path, version);
        CREATE VIRTUAL TABLE file_words USING fts5(
            words, content=word_files, content_rowid=id, detail=none, tokenize="ascii tokenchars '_'");
        CREATE TRIGGER add_file_words AFTER INSERT ON word_files
        BEGIN INSERT INTO file_words (rowid, words) VALUES (new.id, new.words); END;
        CREATE TRIGGER replace_file_words AFTER UPDATE ON word_files WHEN old.words != new.words
        BEGIN
            INSERT INTO file_words (file_words, rowid, words) VALUES ('delete', old.id, old.words);
            INSERT INTO file_words (rowid, words) VALUES (new.id, new.words);
        END"""
    ],
)

# For each path or name that the repository lacks: the commit that removed it, if one up to `searched_to` did.
REMOVALS = Schema(
    part="removals",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE removals (
            kind TEXT, text TEXT, place TEXT, searched_to TEXT NOT NULL, removal TEXT,
            PRIMARY KEY (kind, text, place)
        ) WITHOUT ROWID"""
    ],
)

# The import graph: one row for the working tree, and one for the staged files.
GRAPHS = Schema(
    part="graphs",
    database=INDEX_DB,
    steps=["CREATE TABLE graphs (source TEXT PRIMARY KEY, question TEXT NOT NULL, value TEXT NOT NULL)"],
)

# The symbols that `reuse` searches.
REUSE_SYMBOLS = Schema(
    part="reuse",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE reuse_symbols (
            key INTEGER PRIMARY KEY, path TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL,
            line INTEGER NOT NULL, signature TEXT NOT NULL, doc TEXT NOT NULL, bare TEXT NOT NULL
        );
        CREATE INDEX reuse_by_path ON reuse_symbols (path);
        CREATE INDEX reuse_by_name ON reuse_symbols (bare)"""
    ],
)

# Hashes of function bodies, for finding duplicates.
SHAPES = Schema(
    part="shapes",
    database=INDEX_DB,
    steps=[
        """CREATE TABLE shapes (hash INTEGER NOT NULL, path TEXT NOT NULL, name TEXT NOT NULL);
        CREATE INDEX shapes_by_hash ON shapes (hash);
        CREATE INDEX shapes_by_path ON shapes (path)""",
        "DELETE FROM shapes",
    ],
)

# What was parsed from source files, keyed by their content.
FACTS = Schema(
    part="facts",
    database="code",
    steps=[
        """
        CREATE TABLE facts (key TEXT NOT NULL UNIQUE, value TEXT NOT NULL);
        CREATE TRIGGER forget_oldest AFTER INSERT ON facts WHEN new.rowid % 1000 = 0
        BEGIN DELETE FROM facts WHERE rowid < new.rowid - 1000000; END
        """
    ],
)

# Embeddings, keyed by the model and the text.
VECTOR_CACHE = Schema(
    part="vectors",
    database="vectors",
    steps=["CREATE TABLE vectors (content TEXT PRIMARY KEY, vector BLOB NOT NULL)"],
)

# The episodes that are in the search index.
INDEXED_EPISODES = Schema(
    part="episodes",
    database="episodes",
    steps=["CREATE TABLE indexed_episodes (key INTEGER PRIMARY KEY, id TEXT NOT NULL)"],
)

SCHEMAS = (
    WORKING,
    PROPOSALS,
    USES,
    AUDIT,
    SESSIONS,
    FAILURES,
    EPISODES,
    TRUSTED_CONTENT,
    LOCKS,
    RUNS,
    SESSION_STATE,
    MEMORY_INDEX,
    FRESH_FILES,
    INDEXED_FILES,
    FILE_WORDS,
    REMOVALS,
    GRAPHS,
    REUSE_SYMBOLS,
    SHAPES,
    FACTS,
    VECTOR_CACHE,
    INDEXED_EPISODES,
)
BACKED_UP = tuple(schema for schema in SCHEMAS if schema.backed_up)


def keyword_index(name: str) -> Schema:
    """Return the tables of one full-text index. They go in the database of the rows that they index."""
    script = f"""
        CREATE TABLE {name}_terms (key INTEGER PRIMARY KEY, length INTEGER NOT NULL, terms TEXT NOT NULL);
        CREATE VIRTUAL TABLE {name}_fts USING fts5(
            terms, content={name}_terms, content_rowid=key, tokenize="ascii tokenchars '_+#'");
        CREATE VIRTUAL TABLE {name}_vocabulary USING fts5vocab({name}_fts, row);
        CREATE TABLE {name}_totals (count INTEGER NOT NULL, length INTEGER NOT NULL);
        INSERT INTO {name}_totals VALUES (0, 0)
    """
    return Schema(part=f"search.{name}.keywords", database=INDEX_DB, steps=[script])


def vector_index(name: str) -> Schema:
    """Return the tables of one index of embeddings. They go in the database of the rows that they index."""
    # Every change to a text's vectors is a row with a new `turn`, so a running process reads only what
    # is new. `model` is empty while the text waits to be embedded, and null once the text is removed.
    script = f"""
        CREATE TABLE {name}_chunks (key INTEGER PRIMARY KEY, chunks TEXT NOT NULL);
        CREATE TABLE {name}_vectors (
            turn INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER NOT NULL UNIQUE, model TEXT, vectors BLOB);
        CREATE INDEX {name}_vectors_by_model ON {name}_vectors (model)
    """
    return Schema(part=f"search.{name}.vectors", database=INDEX_DB, steps=[script])
