nnt_add_test(storage_samples storage/test_samples.c LIBRARIES storage_fixture)
target_compile_definitions(test_storage_samples PRIVATE
  NNT_OLD_DATABASE="${PROJECT_SOURCE_DIR}/tests/storage/datasets-0.1.sql")
nnt_add_test(client_feeding client/test_feeding.c LIBRARIES nnt nnt_test_e2e)
add_dependencies(test_client_feeding nntd nntctl)
