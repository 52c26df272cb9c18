-- From format 2 to format 3.

-- What was said of a patient who is in none of our units. Only an admission settles which subject
-- that is, so a row has the patient's number.
CREATE TABLE early_messages (
    seq INTEGER PRIMARY KEY,
    feed TEXT NOT NULL,
    number TEXT NOT NULL,
    arrived INTEGER NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX early_messages_by_number ON early_messages (number, feed);
CREATE INDEX early_messages_by_arrival ON early_messages (arrived);

-- So that what FHIR said of a patient who never became a subject can be erased in time.
ALTER TABLE fhir_records ADD COLUMN stored INTEGER NOT NULL DEFAULT 0;
UPDATE fhir_records SET stored = (SELECT coalesce(max(arrived), 0) FROM journal)
WHERE subject NOT IN (SELECT name FROM subjects);

-- A profile now declares its conditions, so their columns become one. It holds a JSON object with
-- each condition's [risk, level, note].
CREATE TABLE rated_assessments (
    seq INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    stay INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    model TEXT NOT NULL,
    time INTEGER NOT NULL,
    ratings TEXT NOT NULL,
    kdigo_stage INTEGER,
    news2 INTEGER,
    news2_missing TEXT NOT NULL,
    eigen_entropy REAL,
    qsofa INTEGER,
    sirs INTEGER,
    baseline_note TEXT NOT NULL,
    deterioration_level TEXT NOT NULL,
    deterioration_note TEXT NOT NULL,
    sofa INTEGER,
    sofa_missing TEXT NOT NULL,
    comfort_care INTEGER NOT NULL,
    windowed_entropy REAL
);
INSERT INTO rated_assessments SELECT seq, subject, stay, arrived, model, time,
    json_object(
        'sepsis', json_array(sepsis_risk, sepsis_level, sepsis_note),
        'aki', json_array(aki_risk, aki_level, aki_note)
    ),
    kdigo_stage, news2, news2_missing, eigen_entropy, qsofa, sirs, baseline_note,
    deterioration_level, deterioration_note, sofa, sofa_missing, comfort_care, NULL
FROM assessments;
DROP TABLE assessments;
ALTER TABLE rated_assessments RENAME TO assessments;
CREATE INDEX assessments_by_subject ON assessments (subject, time);
CREATE TRIGGER assessments_are_final BEFORE UPDATE ON assessments
BEGIN SELECT RAISE(ABORT, 'an assessment as issued is never altered'); END;

-- An alert's two flags become one reason why it does not page.
UPDATE alerts SET alert = json_set(
    alert, '$.silenced', iif(json_extract(alert, '$.comfort_care'), 'comfort_care', 'known')
) WHERE json_extract(alert, '$.known') OR json_extract(alert, '$.comfort_care');
UPDATE changes SET alert = json_set(
    alert, '$.silenced', iif(json_extract(alert, '$.comfort_care'), 'comfort_care', 'known')
) WHERE json_extract(alert, '$.known') OR json_extract(alert, '$.comfort_care');

-- The System page counts the verdicts on recent pages.
CREATE INDEX changes_by_time ON changes (at);

-- So that who did what is as quick to find in a long stay as in a short one.
CREATE INDEX journal_by_people ON journal (subject) WHERE author IS NOT NULL;
CREATE INDEX changes_by_alert ON changes (alert_id, subject);
