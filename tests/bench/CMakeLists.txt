# It links the library's objects, to learn how much of a round trip was the model's own time.
add_executable(bench_service service.c foreground.c latency.c rig.c)
target_link_libraries(bench_service PRIVATE nnt_client_objects)
target_compile_definitions(bench_service PRIVATE
  NNT_BENCH_WORKLOADS="${PROJECT_SOURCE_DIR}/tests/data/workloads"
  NNT_BENCH_DAEMON="$<TARGET_FILE:nntd>")
set_target_properties(bench_service PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(bench_service nntd)
