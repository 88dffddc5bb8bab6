pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(storage_fixture STATIC fixture.c)
target_link_libraries(storage_fixture PUBLIC nnt_storage PkgConfig::CMOCKA PkgConfig::SQLITE)

nnt_list_suites(suites)
foreach(suite ${suites})
  nnt_add_test(storage_${suite} test_${suite}.c LIBRARIES storage_fixture)
endforeach()
target_compile_definitions(test_storage_samples PRIVATE
  NNT_OLD_DATABASE="${CMAKE_CURRENT_SOURCE_DIR}/datasets-0.1.sql")
