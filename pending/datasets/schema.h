    /* Sample `id` is record `id - base_id - 1` of its dataset's file. `next_base_id` is what
     * `base_id` becomes when a shortened file has replaced that one. A cap of 0 is none. */
    "ALTER TABLE datasets ADD COLUMN first_id INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE datasets ADD COLUMN last_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN base_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN next_base_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_samples INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_bytes INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_age_ms INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN file_bytes INTEGER"
    " AS ((last_id - base_id) * (record_bytes + 8));"
    "UPDATE datasets SET last_id = samples;"

    /* The samples from `first_id` up to the next row's came at that time. */
    "CREATE TABLE sample_arrivals ("
    " dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE, first_id INTEGER NOT NULL,"
    " arrived_ms INTEGER NOT NULL, PRIMARY KEY (dataset, first_id)) STRICT, WITHOUT ROWID;"
    "INSERT INTO sample_arrivals SELECT id, 1, created_ms FROM datasets;"

    /* Runs of forgotten ids. They never touch each other. */
    "CREATE TABLE sample_gaps ("
    " dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE, first_id INTEGER NOT NULL,"
    " last_id INTEGER NOT NULL, erased INTEGER NOT NULL DEFAULT 0,"
    " PRIMARY KEY (dataset, first_id)) STRICT, WITHOUT ROWID;"
