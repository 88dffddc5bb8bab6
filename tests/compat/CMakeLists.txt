pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(nnt_test_compat STATIC help.c match.c message_json.c recording.c)
target_link_libraries(nnt_test_compat
  PUBLIC nnt_test_e2e nnt_proto PkgConfig::JANSSON PRIVATE nnt_storage PkgConfig::SQLITE m)
target_compile_definitions(nnt_test_compat PUBLIC NNT_TEST_SOURCE="${PROJECT_SOURCE_DIR}")

nnt_list_suites(suites)
foreach(suite ${suites})
  nnt_add_test(compat_${suite} test_${suite}.c LIBRARIES nnt_test_compat)
  add_dependencies(test_compat_${suite} nntd nntctl)
endforeach()
target_compile_definitions(test_compat_names PRIVATE
  NNT_TEST_NM="${CMAKE_NM}" NNT_TEST_LIBRARY="$<TARGET_FILE:nnt>")

# Only ever built by a recording, against that release. This keeps it compiling.
add_library(nnt_test_library_calls OBJECT record/library_calls.c)
target_link_libraries(nnt_test_library_calls PRIVATE nnt)

file(GLOB recordings CONFIGURE_DEPENDS */declarations.inc)
foreach(recording ${recordings})
  cmake_path(GET recording PARENT_PATH folder)
  cmake_path(GET folder FILENAME version)
  add_test(NAME compat_declarations_${version}
    COMMAND ${CMAKE_C_COMPILER} -fsyntax-only
            -I${PROJECT_SOURCE_DIR}/client/include -I${PROJECT_SOURCE_DIR}/base/include
            -include ${CMAKE_CURRENT_SOURCE_DIR}/declarations.h -x c ${recording})
endforeach()
