-- From format 1 to format 2. `format_2.py` then rewrites the JSON in `work`.

-- A batch is now all that has come of one series, or else a study, whose key is "study <digest>".
ALTER TABLE batches ADD COLUMN study TEXT NOT NULL DEFAULT '';   -- a digest of patient and study
ALTER TABLE batches ADD COLUMN wait INTEGER NOT NULL DEFAULT 0;  -- before it is planned: `Wait`
ALTER TABLE batches ADD COLUMN routing TEXT NOT NULL DEFAULT ''; -- what it was last planned by
CREATE INDEX batches_study ON batches (study) WHERE touched IS NOT NULL;

ALTER TABLE instances ADD COLUMN is_slice INTEGER NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN details TEXT;     -- a digest of the attributes that results copy
ALTER TABLE instances ADD COLUMN checksum TEXT;    -- of its data set; NULL until it is planned
ALTER TABLE instances ADD COLUMN moved_by INTEGER; -- the copy that took it to another series
UPDATE instances SET is_slice = 1 WHERE batch_id IN (SELECT id FROM batches WHERE NOT at_once);
UPDATE batches SET wait = 3 WHERE planned < revision AND NOT at_once;

CREATE TEMPORARY TABLE merged (old INTEGER PRIMARY KEY, new INTEGER NOT NULL);
INSERT INTO merged SELECT id, min(id) OVER (PARTITION BY series_uid) FROM batches
    WHERE series_uid != '';
UPDATE batches SET key = 'merging ' || id WHERE id IN (SELECT old FROM merged);
UPDATE batches SET key = 'series ' || series_uid, received = whole.received,
        touched = whole.touched, wait = whole.wait, planned = revision - whole.has_news
    FROM (SELECT new, max(received) AS received, max(touched) AS touched, max(wait) AS wait,
                 max(planned < revision) AS has_news
          FROM merged JOIN batches ON id = old GROUP BY new) AS whole
    WHERE id = whole.new;
UPDATE instances SET batch_id = new FROM merged WHERE batch_id = old AND old != new;
UPDATE jobs SET batch_id = new FROM merged WHERE batch_id = old AND old != new;
DELETE FROM batches WHERE id IN (SELECT old FROM merged WHERE old != new);
DROP TABLE merged;
ALTER TABLE batches DROP COLUMN at_once;

-- A row whose `sop_uid` is "after <series UID>" says that an association broke off between images.
ALTER TABLE missed ADD COLUMN study TEXT NOT NULL DEFAULT '';
CREATE INDEX missed_study ON missed (study);

-- Patient and study details that an image has since been sent again without, and that new copy.
CREATE TABLE corrections (details TEXT PRIMARY KEY, instance_id INTEGER NOT NULL);

-- The stacks that a series offers its study, as JSON.
CREATE TABLE candidates (
    batch_id INTEGER NOT NULL REFERENCES batches,
    study_id INTEGER NOT NULL REFERENCES batches,
    candidate TEXT NOT NULL
);
CREATE INDEX candidates_batch ON candidates (batch_id);
CREATE INDEX candidates_study ON candidates (study_id);

ALTER TABLE jobs RENAME COLUMN stack_key TO job_key;               -- names the stack or the study
ALTER TABLE jobs ADD COLUMN checksum TEXT NOT NULL DEFAULT '';     -- of the files that it is for
ALTER TABLE jobs ADD COLUMN result TEXT;                           -- its outcome's key
ALTER TABLE jobs ADD COLUMN series TEXT NOT NULL DEFAULT '[]';     -- what each was used as
ALTER TABLE jobs ADD COLUMN notes TEXT NOT NULL DEFAULT '';        -- its outcome's, one a line
ALTER TABLE jobs ADD COLUMN review INTEGER NOT NULL DEFAULT 0;     -- as the latest plan found
ALTER TABLE jobs ADD COLUMN corrected INTEGER NOT NULL DEFAULT 0;  -- likewise
ALTER TABLE jobs ADD COLUMN supersedes INTEGER;                    -- a job that a peer may hold
ALTER TABLE jobs ADD COLUMN superseded_by INTEGER;
ALTER TABLE jobs ADD COLUMN migrated INTEGER NOT NULL DEFAULT 0;   -- whether format 1 made it
CREATE INDEX jobs_study ON jobs (study_uid);
ALTER TABLE work RENAME COLUMN job_order TO spec;
ALTER TABLE deliveries DROP COLUMN form;

UPDATE jobs SET migrated = 1;
UPDATE jobs SET superseded_by = CAST(substr(detail, length('by job ') + 1) AS INTEGER)
    FROM events WHERE job_id = jobs.id AND action = 'followed';
UPDATE jobs SET supersedes = CAST(job_id AS INTEGER) FROM events
    WHERE action = 'followed' AND jobs.id = CAST(substr(detail, length('by job ') + 1) AS INTEGER);
UPDATE jobs SET state = 'queued', reason = 'waiting for a worker', attempt = attempt + 1
    WHERE state = 'running';

-- The further patient IDs and accession numbers of a job whose images have several.
CREATE TABLE aliases (
    job_id INTEGER NOT NULL REFERENCES jobs,
    patient_id TEXT NOT NULL,
    accession TEXT NOT NULL,
    PRIMARY KEY (job_id, patient_id, accession)
);
CREATE INDEX aliases_patient ON aliases (patient_id COLLATE NOCASE);
CREATE INDEX aliases_accession ON aliases (accession COLLATE NOCASE);

-- What people decided, and what peers got. Rows are only ever added.
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,          -- names the entry in the journal too
    action TEXT NOT NULL,                -- released, discarded, offered, stored or missed
    job_id INTEGER REFERENCES jobs,      -- NULL for a miss, or if only the journal remembered it
    key TEXT NOT NULL,                   -- names the discarded images, the series or the result
    peer TEXT NOT NULL DEFAULT '',
    detail TEXT NOT NULL DEFAULT '[]'    -- the holds' codes for a release, and else UIDs
);
CREATE INDEX history_job ON history (job_id);
CREATE INDEX history_key ON history (key);
