/* What the checksums of the database's rows cover, as SQL. Stored values depend on these, so a
 * change needs a migration. Chunks and records have checksums of their own. */
#pragma once

/* Of a row of `checkpoints`: its state, its tensors, and which chunks they are made of. */
#define NNT_CHECKPOINT_CHECKSUM                                                                    \
    "checksum(checkpoints.id, checkpoints.step, checkpoints.state,"                                \
    " (SELECT checksum_rows(t.id, t.name, t.dtype, t.dims, t.size_bytes,"                          \
    "   (SELECT checksum_rows(position, hash) FROM tensor_chunks JOIN chunks k ON k.id = chunk"    \
    "    WHERE tensor = t.id))"                                                                    \
    "  FROM tensors t WHERE t.checkpoint = checkpoints.id))"

/* Of a row of `models`. */
#define NNT_MODEL_CHECKSUM "checksum(id, owner, name, parameters, summary, description)"

/* Of an unfinished row of `runs`: what was asked for. */
#define NNT_RUN_CHECKSUM                                                                           \
    "checksum(runs.id, runs.model, seed, threads, background, request,"                            \
    " (SELECT checksum_rows(role, dataset, samples, selection) FROM run_sources"                   \
    "  WHERE run = runs.id))"

/* Of a row of `datasets`: which samples it has, which it is to drop, and how they are read. */
#define NNT_DATASET_COLUMNS                                                                        \
    "owner, name, temporary, samples, record_bytes, first_id, last_id, max_samples, max_bytes,"    \
    " max_age_ms"
#define NNT_DATASET_CHECKSUM                                                                       \
    "checksum(id, " NNT_DATASET_COLUMNS ","                                                        \
    " (SELECT checksum_rows(position, f.name, is_label, dtype, dims, scale, min, max)"             \
    "  FROM fields f WHERE dataset = datasets.id))"

/* Of that row's preprocessing, or of its having none. */
#define NNT_PREPROCESSING_CHECKSUM                                                                 \
    "checksum((SELECT message FROM preprocessings WHERE dataset = datasets.id))"
