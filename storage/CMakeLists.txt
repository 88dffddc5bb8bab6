pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(nnt_storage STATIC
  checkpoint_writer.c
  checkpoints.c
  chunks.c
  dataset_writer.c
  datasets.c
  db.c
  files.c
  id_set.c
  models.c
  names.c
  record_encoder.c
  records.c
  retention.c
  room.c
  run_stats.c
  runs.c
  schema.c
  shapes.c
  store.c)
target_link_libraries(nnt_storage PUBLIC nnt_base PRIVATE PkgConfig::SQLITE PkgConfig::XXHASH)
