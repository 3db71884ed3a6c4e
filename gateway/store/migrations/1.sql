-- A `digest` is keyed, and a `sealed` or `key` column is encrypted. No column holds a personal value in clear.
-- Both databases get these tables, and then what is in the file that bears their name.

-- The key ring, which the master key seals, and the local CA.
CREATE TABLE secrets (
    name   TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
) STRICT;

-- One row. `sequence` advances with every change that a decision may depend on, and the other
-- columns hold its value at the last change of their sort.
CREATE TABLE facts (
    sequence INTEGER NOT NULL,
    erased   INTEGER NOT NULL,
    policy   INTEGER NOT NULL,
    keys     INTEGER NOT NULL,
    household INTEGER NOT NULL
) STRICT;
INSERT INTO facts VALUES (0, 0, 0, 0, 0);

-- Subjects and conversations. Deleting a row unlinks its pseudonym and destroys its key.
CREATE TABLE parties (
    digest    BLOB PRIMARY KEY,
    pseudonym TEXT NOT NULL UNIQUE,
    key       BLOB NOT NULL,
    -- The sequence at the last change to this subject.
    revision  INTEGER NOT NULL DEFAULT 0,
    -- A registered subject's id and values.
    sealed    BLOB
) STRICT, WITHOUT ROWID;

-- Each form of each registered value.
CREATE TABLE registered (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    digest  BLOB NOT NULL,
    subject BLOB NOT NULL,
    kind    TEXT NOT NULL,
    sealed  BLOB NOT NULL
) STRICT;
CREATE INDEX registered_by_digest ON registered (digest);
CREATE INDEX registered_by_subject ON registered (subject);

-- Finds the subjects who once had a value, for when it is erased.
CREATE TABLE former (
    digest  BLOB NOT NULL,
    subject BLOB NOT NULL,
    PRIMARY KEY (subject, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX former_by_digest ON former (digest);

CREATE TABLE grants (
    id           TEXT PRIMARY KEY,
    subject      BLOB NOT NULL,
    terms        TEXT NOT NULL,
    withdrawn_at TEXT,
    sealed_notice BLOB
) STRICT, WITHOUT ROWID;
CREATE INDEX grants_by_subject ON grants (subject, id);

-- Withdrawals of all that matched. A grant that was given before one and arrives after it is withdrawn too.
CREATE TABLE withdrawals (
    subject   BLOB NOT NULL,
    selection TEXT NOT NULL,
    time      TEXT NOT NULL
) STRICT;
CREATE INDEX withdrawals_by_subject ON withdrawals (subject);

-- The ids of erased grants. The log ties them to a pseudonym, so a replay must not tie them to a subject again.
CREATE TABLE erased_grants (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The subjects and values that were erased, so that no import brings them back. Nothing leads from here to a record.
CREATE TABLE erased (digest BLOB PRIMARY KEY, time TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Batches of rows. They are applied once all of their import is `ready`.
CREATE TABLE imports (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    import BLOB NOT NULL,
    ready  BOOLEAN NOT NULL DEFAULT FALSE,
    sealed BLOB NOT NULL
) STRICT;

-- From here on, a time that is an integer counts seconds from 1970 unless it says otherwise.
CREATE TABLE holds (
    id      BLOB PRIMARY KEY,
    subject BLOB NOT NULL,
    state   TEXT NOT NULL,
    expires INTEGER NOT NULL,
    sealed  BLOB NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_subject ON holds (subject, id);
CREATE INDEX holds_open ON holds (id) WHERE state = 'open';

-- The household's facets, incidents and log of erasures, each of its `sort`, in the order of `place`.
CREATE TABLE household (
    digest  BLOB PRIMARY KEY,
    subject BLOB NOT NULL,
    sort    TEXT NOT NULL,
    place   INTEGER NOT NULL UNIQUE,
    sealed  BLOB NOT NULL
) STRICT;

-- The idempotency keys that have been used, each with the digest of its request, and the tokens of ended sessions.
CREATE TABLE idempotency (
    digest  BLOB PRIMARY KEY,
    request BLOB NOT NULL,
    time    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Links to the consent page that have not been used.
CREATE TABLE links (
    digest  BLOB PRIMARY KEY,
    subject BLOB NOT NULL,
    expires INTEGER NOT NULL,
    sealed  BLOB NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_subject ON links (subject);

-- Webhooks that have not been delivered.
CREATE TABLE notifications (
    id       BLOB PRIMARY KEY,
    subject  BLOB NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due      INTEGER NOT NULL,
    sealed   BLOB NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX notifications_by_due ON notifications (due, id);

-- The quarantine. A blob's bytes are in a file, on disk or in `chunks`, under a key that only its row has.
CREATE TABLE blobs (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    pointer  TEXT NOT NULL UNIQUE,
    -- Where the same content should get the same pointer again.
    identity BLOB UNIQUE,
    expires  INTEGER NOT NULL,
    key      BLOB NOT NULL,
    sealed   BLOB NOT NULL
) STRICT;
CREATE INDEX blobs_by_expiry ON blobs (expires);

-- The subjects, senders and conversations whose erasure takes a blob with it.
CREATE TABLE blob_ties (
    party     BLOB NOT NULL,
    is_sender BOOLEAN NOT NULL,
    blob      INTEGER NOT NULL REFERENCES blobs ON DELETE CASCADE,
    PRIMARY KEY (party, is_sender, blob)
) STRICT, WITHOUT ROWID;
CREATE INDEX blob_ties_by_blob ON blob_ties (blob);

-- Holds that wait for an approver. What they would send is in the blob, and nothing here is personal.
CREATE TABLE reviews (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       BLOB NOT NULL UNIQUE,
    agent    TEXT NOT NULL,
    pointer  TEXT NOT NULL UNIQUE,
    state    TEXT NOT NULL,
    expires  INTEGER NOT NULL,
    document TEXT NOT NULL,
    -- The record of the latest apply or rollback.
    turn     BLOB
) STRICT;
CREATE INDEX reviews_by_agent ON reviews (agent, expires);

CREATE TABLE items (
    review   INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    place    INTEGER NOT NULL,
    decision TEXT,
    journal  TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (review, place)
) STRICT, WITHOUT ROWID;

-- The topics that have come up in a conversation. A digest of zeros stands for none named.
CREATE TABLE topics (
    conversation BLOB NOT NULL,
    subject      BLOB NOT NULL,
    agent        TEXT NOT NULL,
    topic        TEXT NOT NULL,
    shown        INTEGER NOT NULL,
    seen         INTEGER NOT NULL,
    PRIMARY KEY (conversation, subject, agent, topic)
) STRICT, WITHOUT ROWID;
CREATE INDEX topics_by_subject ON topics (subject);

-- The controls that were used on one. A request to forget stays until an audit has purged what was left.
CREATE TABLE controls (
    conversation BLOB NOT NULL,
    subject      BLOB NOT NULL,
    agent        TEXT NOT NULL,
    control      TEXT NOT NULL,
    -- Of a dismissed notice, and otherwise empty.
    topic        TEXT NOT NULL,
    -- The newest blob at that time.
    last_blob    INTEGER NOT NULL,
    PRIMARY KEY (conversation, subject, agent, control, topic)
) STRICT, WITHOUT ROWID;
CREATE INDEX controls_by_subject ON controls (subject);

-- Retention audits. The first row has no document, and says when the state was made.
CREATE TABLE audits (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    time     INTEGER NOT NULL,
    document TEXT
) STRICT;

CREATE TABLE scopes (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    digest       BLOB NOT NULL UNIQUE,
    agent        TEXT NOT NULL,
    recipient    TEXT NOT NULL,
    subject      BLOB,
    conversation BLOB,
    -- Whether its masks are the agent's, for values that came from the recipient.
    is_agents    BOOLEAN NOT NULL,
    seal_key     BLOB NOT NULL,
    mask_key     BLOB NOT NULL,
    -- How often erasure has replaced `mask_key`.
    generation   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX scopes_by_subject ON scopes (subject) WHERE subject IS NOT NULL;
CREATE INDEX scopes_by_conversation ON scopes (conversation) WHERE conversation IS NOT NULL;
CREATE INDEX scopes_of_agents ON scopes (agent) WHERE is_agents;

-- The vault.
CREATE TABLE entries (
    -- Like the position of a record: the number of its writer's log, above 40 bits that count that log's entries.
    id        INTEGER PRIMARY KEY,
    scope     INTEGER NOT NULL,
    -- Negative for a value whose mask is not restored, which is kept only to be found again. Bit 60 is set for an alias.
    token     INTEGER NOT NULL,
    agent     TEXT NOT NULL,
    digest    BLOB NOT NULL,
    -- If it has an alias, the digest of that in this scope, and the digest of it together with the value.
    alias     BLOB,
    pairing   BLOB,
    kind      TEXT NOT NULL,
    sealed    BLOB NOT NULL,
    -- Where the value is looked for: 0 nowhere, 1 under its subject and conversation, 2 everywhere.
    reach     INTEGER NOT NULL,
    -- Whether other values may stand inside this one.
    composite BOOLEAN NOT NULL,
    -- 0 if the agent supplied the value, 1 if it sent its own mask of it, and 2 if this is that mask.
    origin    INTEGER NOT NULL,
    -- Days from 1970 to the last use. For an alias that a recipient may have stored, that is never past.
    used      INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX entries_by_token ON entries (scope, token);
CREATE INDEX entries_by_digest ON entries (digest, agent, scope);
CREATE INDEX entries_near ON entries (scope) WHERE reach = 1;
CREATE INDEX entries_composite ON entries (id) WHERE composite;
CREATE INDEX entries_by_alias ON entries (alias) WHERE alias IS NOT NULL;
CREATE INDEX entries_by_pairing ON entries (pairing) WHERE pairing IS NOT NULL;
CREATE INDEX entries_withheld ON entries (token) WHERE origin = 2;
CREATE INDEX entries_withheld_by_digest ON entries (digest) WHERE origin = 2;

-- A recipient may still have an alias whose entry is gone, so it is never given out again.
CREATE TABLE retired (alias BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- An agent's masks are in no subject's or conversation's scope. This says which of those they were made under.
CREATE TABLE ties (
    party BLOB NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (party, entry)
) STRICT, WITHOUT ROWID;
CREATE INDEX ties_by_entry ON ties (entry);

-- What recipients signed or encrypted, and so may have back as it is.
CREATE TABLE issued (
    digest    BLOB NOT NULL,
    -- A fingerprint of the masks in the request that it answered.
    prefix    INTEGER NOT NULL,
    -- The kinds, each with its owner's pseudonym, that left in clear in that request.
    uncovered TEXT NOT NULL,
    used      INTEGER NOT NULL,
    PRIMARY KEY (digest, prefix)
) STRICT, WITHOUT ROWID;

-- The logs. Rows are appended, and deleted only once they are archived. Ids rise with time.
CREATE TABLE attestations (
    -- The number of its log, above 40 bits that are the index of its leaf.
    position  INTEGER PRIMARY KEY,
    id        BLOB NOT NULL UNIQUE,
    -- Microseconds from 1970.
    time      INTEGER NOT NULL,
    event     TEXT NOT NULL,
    agent     TEXT,
    recipient TEXT,
    verdict   TEXT,
    -- The record in its RFC 8785 form.
    record    TEXT NOT NULL,
    key_id    TEXT NOT NULL,
    hmac      BLOB NOT NULL
) STRICT;
CREATE INDEX attestations_by_agent ON attestations (agent, id);
CREATE INDEX attestations_by_recipient ON attestations (recipient, id);
CREATE INDEX attestations_not_forwarded ON attestations (verdict, id) WHERE verdict <> 'forwarded';

-- The records that name a pseudonym.
CREATE TABLE mentions (
    pseudonym TEXT NOT NULL,
    id        BLOB NOT NULL,
    PRIMARY KEY (pseudonym, id)
) STRICT, WITHOUT ROWID;

-- The records that tell more of an exchange: its reply and its outcome.
CREATE TABLE sequels (
    exchange BLOB NOT NULL,
    id       BLOB NOT NULL,
    PRIMARY KEY (exchange, id)
) STRICT, WITHOUT ROWID;

-- Each log's Merkle tree, which archiving leaves whole. `tree.rs` describes a tile.
CREATE TABLE tiles (id INTEGER PRIMARY KEY, hashes BLOB NOT NULL) STRICT;

-- SQLite has one log. On PostgreSQL, each has one writer at a time.
CREATE TABLE logs (
    number   INTEGER PRIMARY KEY,
    size     INTEGER NOT NULL,
    -- How many vault entries its writers have numbered.
    entries  INTEGER NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What the `policy` of a record stands for.
CREATE TABLE policies (digest TEXT PRIMARY KEY, document TEXT NOT NULL) STRICT;
