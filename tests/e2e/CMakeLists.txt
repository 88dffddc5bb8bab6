add_library(nnt_test_e2e STATIC ctl.c each_file.c events.c samples.c)
target_link_libraries(nnt_test_e2e PUBLIC nnt_test_support PRIVATE PkgConfig::JANSSON)
target_compile_definitions(nnt_test_e2e PRIVATE NNT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")

nnt_list_suites(suites)
foreach(suite ${suites})
  nnt_add_test(e2e_${suite} test_${suite}.c LIBRARIES nnt_test_e2e)
  add_dependencies(test_e2e_${suite} nntd nntctl)
endforeach()
target_compile_definitions(test_e2e_limits
  PRIVATE NNT_LIMITS_PAGE="${PROJECT_SOURCE_DIR}/docs/limits.md")
target_link_libraries(test_e2e_limits PRIVATE nnt_engine)
target_compile_definitions(test_e2e_old_weights
  PRIVATE OLD="${PROJECT_SOURCE_DIR}/tests/data/weights-0.2/")
add_dependencies(test_e2e_tutorial tutorial_files)
add_dependencies(test_e2e_tuning personalise)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(test_e2e_background PRIVATE PkgConfig::SQLITE)
target_link_libraries(test_e2e_terminal PRIVATE PkgConfig::SQLITE)

# Background runs get only idle CPU time, so other tests would starve these.
set_tests_properties(e2e_background e2e_judging e2e_pause e2e_tuning PROPERTIES RUN_SERIAL ON)
