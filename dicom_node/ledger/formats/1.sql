-- Format 1. Times are seconds since the epoch. Paths are relative to the spool.

-- What is planned together: a series of slices, or one object that needs no other.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    series_uid TEXT NOT NULL,
    at_once INTEGER NOT NULL,
    backfill INTEGER NOT NULL,
    received REAL NOT NULL,              -- the latest arrival
    revision INTEGER NOT NULL DEFAULT 1, -- grows with each arrival
    planned INTEGER NOT NULL DEFAULT 0,  -- the revision that the jobs reflect
    touched REAL                         -- retention counts from here; NULL once it has run
);
CREATE INDEX batches_unplanned ON batches (backfill, received) WHERE planned < revision;
CREATE INDEX batches_kept ON batches (touched) WHERE touched IS NOT NULL;

CREATE TABLE instances (
    id INTEGER PRIMARY KEY,
    batch_id INTEGER NOT NULL REFERENCES batches,
    sop_uid TEXT NOT NULL,
    path TEXT,                           -- NULL once retention has deleted the file
    calling_ae TEXT NOT NULL,
    called_ae TEXT NOT NULL,
    received REAL NOT NULL
);
CREATE INDEX instances_batch ON instances (batch_id);
CREATE INDEX instances_kept ON instances (sop_uid) WHERE path IS NOT NULL;

-- Objects that a sender began and the node did not get. Their series is not whole without them.
CREATE TABLE missed (sop_uid TEXT PRIMARY KEY, series_uid TEXT NOT NULL);
CREATE INDEX missed_series ON missed (series_uid);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    batch_id INTEGER NOT NULL REFERENCES batches,
    stack_key TEXT NOT NULL,
    signature TEXT NOT NULL,             -- two plans with one signature are one job
    folder TEXT,                         -- NULL when there is no work, or retention has run
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    decision TEXT NOT NULL,
    model TEXT,
    frames INTEGER NOT NULL,
    series_uid TEXT NOT NULL,
    study_uid TEXT NOT NULL,
    patient_id TEXT NOT NULL,
    accession TEXT NOT NULL,
    modality TEXT NOT NULL,
    description TEXT NOT NULL,
    scanner TEXT NOT NULL,
    sender TEXT NOT NULL,
    backfill INTEGER NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,  -- the latest one
    losses INTEGER NOT NULL DEFAULT 0,   -- attempts that lost their worker
    not_before REAL NOT NULL DEFAULT 0,
    doubtful INTEGER,                    -- whether the model held it; NULL until it has run
    created REAL NOT NULL,
    updated REAL NOT NULL
);
CREATE INDEX jobs_batch ON jobs (batch_id);
CREATE INDEX jobs_state ON jobs (state);
CREATE INDEX jobs_queue ON jobs (model, backfill, id) WHERE state = 'queued';
CREATE INDEX jobs_patient ON jobs (patient_id COLLATE NOCASE);
CREATE INDEX jobs_accession ON jobs (accession COLLATE NOCASE);
CREATE INDEX jobs_created ON jobs (created);
CREATE INDEX jobs_drift ON jobs (model, scanner, created, doubtful) WHERE doubtful IS NOT NULL;

-- The bulky parts of a job, as JSON.
CREATE TABLE work (
    job_id INTEGER PRIMARY KEY REFERENCES jobs,
    job_order TEXT,                      -- NULL once retention has run
    outcome TEXT
);

CREATE TABLE attempts (
    job_id INTEGER NOT NULL REFERENCES jobs,
    number INTEGER NOT NULL,
    worker TEXT NOT NULL,
    started REAL NOT NULL,
    PRIMARY KEY (job_id, number)
);

CREATE TABLE deliveries (
    job_id INTEGER NOT NULL REFERENCES jobs,
    peer TEXT NOT NULL,
    form TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting', -- then pending; delivered, failed or dropped
    offered INTEGER NOT NULL DEFAULT 0,  -- whether the peer may have any of it
    stored TEXT NOT NULL DEFAULT '[]',   -- the names of the files that it acknowledged
    tries INTEGER NOT NULL DEFAULT 0,
    first_try REAL,
    next_try REAL NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (job_id, peer)
);
CREATE INDEX deliveries_pending ON deliveries (peer, next_try) WHERE state = 'pending';

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    job_id INTEGER REFERENCES jobs,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX events_job ON events (job_id);
CREATE INDEX events_held ON events (job_id) WHERE action = 'held';

CREATE TABLE refusals (
    calling_ae TEXT NOT NULL,
    called_ae TEXT NOT NULL,
    host TEXT NOT NULL,
    reason TEXT NOT NULL,
    count INTEGER NOT NULL DEFAULT 1,
    time REAL NOT NULL,
    PRIMARY KEY (calling_ae, called_ae, host)
);

-- Studies that `fetch` is pulling.
CREATE TABLE backfills (study_uid TEXT PRIMARY KEY, expires REAL NOT NULL);

-- Paths that retention has let go of, until they are deleted.
CREATE TABLE trash (path TEXT PRIMARY KEY);

-- What the node and its commands tell each other.
CREATE TABLE signals (name TEXT PRIMARY KEY, time REAL NOT NULL, text TEXT NOT NULL);
