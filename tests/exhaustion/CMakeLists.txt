# With its own regions, in which each allocation comes from the heap and so can fail.
add_library(exhaustion_faults OBJECT faults.c ${PROJECT_SOURCE_DIR}/base/region.c)
target_compile_definitions(exhaustion_faults PRIVATE NNT_REGION_UNPOOLED)
target_link_libraries(exhaustion_faults PUBLIC nnt_base ${CMAKE_DL_LIBS})
foreach(function mmap64 pthread_create pthread_getattr_np write fallocate64)
  target_link_options(exhaustion_faults INTERFACE LINKER:--wrap=${function})
endforeach()

add_library(exhaustion_sweep STATIC sweep.c)
target_link_libraries(exhaustion_sweep PUBLIC nnt_base PkgConfig::CMOCKA)
set(sweeping exhaustion_faults exhaustion_sweep)

file(GLOB layer_cases CONFIGURE_DEPENDS ../engine/layer_cases/*.c)
nnt_add_test(exhaustion_engine test_engine.c ${layer_cases}
  LIBRARIES ${sweeping} nnt_engine_harness)
nnt_add_test(exhaustion_storage test_storage.c LIBRARIES ${sweeping} storage_fixture)

# nntd with the faults linked in, in a folder where the fixture looks for it.
add_executable(exhaustion_nntd ${PROJECT_SOURCE_DIR}/daemon/main.c)
target_link_libraries(exhaustion_nntd PRIVATE exhaustion_faults nnt_daemon)
set_target_properties(exhaustion_nntd PROPERTIES
  OUTPUT_NAME nntd RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(exhaustion_calls STATIC calls.c server.c ../support/daemon.c)
target_link_libraries(exhaustion_calls PUBLIC exhaustion_sweep nnt_client_objects)
target_compile_definitions(exhaustion_calls PRIVATE
  NNT_TEST_BIN="${CMAKE_CURRENT_BINARY_DIR}" NNT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
add_dependencies(exhaustion_calls exhaustion_nntd)

foreach(suite client service)
  nnt_add_test(exhaustion_${suite} test_${suite}.c
    LIBRARIES exhaustion_faults exhaustion_calls nnt_client_objects)
endforeach()
