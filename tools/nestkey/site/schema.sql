BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS accounts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    refuses_classical INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS credentials (
    id BLOB PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts,
    user_handle BLOB NOT NULL,
    attested_data BLOB NOT NULL, -- WebAuthn's attested credential data, with the COSE key
    counter INTEGER NOT NULL,
    passkey INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS credentials_by_account ON credentials (account);

-- The first release has no such table, so its credentials have no date.
CREATE TABLE IF NOT EXISTS credential_dates (
    credential BLOB PRIMARY KEY REFERENCES credentials ON DELETE CASCADE,
    added REAL NOT NULL
);

-- The registration as JSON, for `nestkey inspect`. The first release did not keep it.
CREATE TABLE IF NOT EXISTS registrations (
    credential BLOB PRIMARY KEY REFERENCES credentials ON DELETE CASCADE,
    response TEXT NOT NULL
);

-- A token is stored as the SHA-256 of the cookie's value.
CREATE TABLE IF NOT EXISTS sessions (
    token BLOB PRIMARY KEY,
    credential BLOB NOT NULL REFERENCES credentials,
    expires REAL NOT NULL,
    may_change_until REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS ceremonies (
    token BLOB PRIMARY KEY,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    expires REAL NOT NULL
);

PRAGMA user_version = 1;
COMMIT;
