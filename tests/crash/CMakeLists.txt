pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# It runs before a sanitizer has started, so it cannot use one.
add_library(crash_recorder MODULE recorder.c)
target_include_directories(crash_recorder PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(crash_recorder PRIVATE -fno-sanitize=all)
target_link_options(crash_recorder PRIVATE -fno-sanitize=all)

nnt_add_test(power_cut test_power_cut.c campaign.c cut.c history.c inspect.c
  LIBRARIES nnt_test_e2e nnt_storage PkgConfig::SQLITE PkgConfig::XXHASH)
target_compile_definitions(test_power_cut PRIVATE
  NNT_RECORDER="$<TARGET_FILE:crash_recorder>"
  NNT_OLD_STATE="${PROJECT_SOURCE_DIR}/tests/compat/0.2/state.tar.gz")
add_dependencies(test_power_cut crash_recorder nntd nntctl)
