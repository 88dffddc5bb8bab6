if(NOT CMOCKA_FOUND)
  message(FATAL_ERROR "The tests need cmocka (Debian: libcmocka-dev)")
endif()

# More would take longer to compile than it saves when they run.
add_compile_options(-O1)

# nnt_add_test(NAME SOURCE... LIBRARIES TARGET...) builds one cmocka suite and registers it.
function(nnt_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LIBRARIES)
  add_executable(test_${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(test_${name} PRIVATE nnt_base PkgConfig::CMOCKA ${arg_LIBRARIES})
  target_compile_definitions(test_${name} PRIVATE
    NNT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data"
    NNT_TEST_BIN="${PROJECT_BINARY_DIR}/bin")
  set_target_properties(test_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# Sets a variable to the NAME of each test_NAME.c in the current folder.
function(nnt_list_suites variable)
  file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
  list(TRANSFORM suites REPLACE "test_(.*)[.]c" "\\1")
  set(${variable} ${suites} PARENT_SCOPE)
endfunction()

add_subdirectory(engine)
if(NNT_ENGINE_ONLY)
  return()
endif()

add_library(nnt_test_support STATIC support/daemon.c)
target_link_libraries(nnt_test_support PUBLIC nnt_base PkgConfig::CMOCKA)
target_compile_definitions(nnt_test_support PRIVATE NNT_TEST_BIN="${PROJECT_BINARY_DIR}/bin")

add_subdirectory(base)
add_subdirectory(storage)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(e2e)
add_subdirectory(plugins)
add_subdirectory(systemd)
add_subdirectory(users)
add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(crash)
add_subdirectory(damage)
add_subdirectory(compat)
add_subdirectory(soak)
add_subdirectory(exhaustion)
