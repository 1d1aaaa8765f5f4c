-- From format 2 to format 3.

-- With `instances_kept`, this finds the earlier copy of an image that comes again.
CREATE INDEX instances_gone ON instances (sop_uid) WHERE path IS NULL;

-- The history takes in all that a lost ledger must learn again. Its further actions are:
--   outdated, reinstated  an image has come again without these details, or with them once more
--   migrated              format 1 made a result of this stack: its model, frames and key
INSERT INTO history (token, action, key)
    SELECT lower(hex(randomblob(8))), 'outdated', details FROM corrections;
DROP TABLE corrections;
INSERT INTO history (token, action, key, detail)
    SELECT lower(hex(randomblob(8))), 'migrated', job_key, json_array(model, frames, result)
    FROM jobs WHERE migrated AND result NOTNULL;
INSERT INTO history (token, action, key, detail)
    SELECT lower(hex(randomblob(8))), 'missed', series_uid, json_array(sop_uid, study) FROM missed
    WHERE NOT EXISTS (SELECT 1 FROM history
                      WHERE key = series_uid AND json_extract(detail, '$[0]') = sop_uid);

ALTER TABLE jobs ADD COLUMN model_name TEXT NOT NULL DEFAULT '';    -- `model` is the route's word
ALTER TABLE jobs ADD COLUMN model_version TEXT NOT NULL DEFAULT ''; -- empty if it is not known
ALTER TABLE jobs ADD COLUMN verdict TEXT;                           -- released or discarded
ALTER TABLE jobs ADD COLUMN shadow TEXT;                            -- a model that is yet to run
UPDATE jobs SET model_name = model WHERE model NOTNULL;
UPDATE jobs SET verdict = 'released'
    WHERE id IN (SELECT job_id FROM events WHERE action = 'released');
UPDATE jobs SET verdict = 'discarded' WHERE state = 'discarded';
DROP INDEX jobs_drift;
CREATE INDEX jobs_drift ON jobs (model_name, model_version, scanner, created, doubtful, verdict)
    WHERE doubtful IS NOT NULL;
CREATE INDEX jobs_shadow ON jobs (id) WHERE shadow IS NOT NULL;

-- What a route's shadow model made of a job's images.
CREATE TABLE shadow_runs (
    job_id INTEGER NOT NULL REFERENCES jobs,
    digest TEXT NOT NULL,
    model_name TEXT NOT NULL,
    model_version TEXT NOT NULL,
    segs TEXT NOT NULL,                  -- the UIDs under which its masks are kept, as JSON
    doubtful INTEGER NOT NULL,
    note TEXT NOT NULL,                  -- why it failed, or could not be compared
    PRIMARY KEY (job_id, digest)
);
CREATE INDEX shadow_runs_model ON shadow_runs (model_name, model_version, doubtful, note);

-- Each SEG that has come, since any may be a person's correction of a result.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY,
    checksum TEXT NOT NULL UNIQUE,
    batch_id INTEGER NOT NULL REFERENCES batches,
    path TEXT NOT NULL,                  -- in the spool, which lets go of it in time
    sop_uid TEXT NOT NULL,
    study_uid TEXT NOT NULL,
    patient_id TEXT NOT NULL,
    made TEXT NOT NULL,                  -- its own dates and times, which sort the newest last
    received REAL NOT NULL,
    is_due INTEGER NOT NULL DEFAULT 1,   -- above 0 while it is to be compared, or compared again
    state TEXT NOT NULL DEFAULT 'waiting', -- then matched, unmatched or ignored
    reason TEXT NOT NULL DEFAULT '',
    job_id INTEGER REFERENCES jobs       -- the latest job that it corrects
);
CREATE INDEX corrections_due ON corrections (batch_id) WHERE is_due;
CREATE INDEX corrections_study ON corrections (study_uid);

-- How one segment of a result agrees with a correction, or else a shadow's with the live one.
CREATE TABLE agreements (
    job_id INTEGER NOT NULL REFERENCES jobs,
    correction_id INTEGER REFERENCES corrections,
    against TEXT NOT NULL,               -- correction or live
    is_shadow INTEGER NOT NULL,
    model_name TEXT NOT NULL,
    model_version TEXT NOT NULL,
    scanner TEXT NOT NULL,               -- these two are the job's
    created REAL NOT NULL,
    segment TEXT NOT NULL,
    dice REAL,                           -- from 0 to 100; NULL if both are empty
    size REAL NOT NULL,
    reference_size REAL NOT NULL,
    unit TEXT NOT NULL,
    counts INTEGER NOT NULL DEFAULT 1    -- 0 once a newer correction has replaced its own
);
CREATE INDEX agreements_counted ON agreements (against, model_name, model_version, is_shadow,
    scanner, segment, unit, created, dice, size, reference_size, job_id, counts) WHERE counts;
CREATE INDEX agreements_job ON agreements (job_id);
CREATE INDEX agreements_correction ON agreements (correction_id) WHERE correction_id NOTNULL;

-- Objects that `corrections export` has asked a peer for. They are set aside, and never planned.
CREATE TABLE loans (sop_uid TEXT PRIMARY KEY, expires REAL NOT NULL, path TEXT);
