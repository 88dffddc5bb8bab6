# It links the library's objects, to learn how much of a round trip was the model's own time.
add_library(bench_rig OBJECT rig.c)
target_link_libraries(bench_rig PUBLIC nnt_client_objects)
target_compile_definitions(bench_rig PUBLIC
  NNT_BENCH_WORKLOADS="${PROJECT_SOURCE_DIR}/tests/data/workloads"
  NNT_BENCH_DAEMON="$<TARGET_FILE:nntd>")

add_executable(bench_service service.c foreground.c latency.c)
target_link_libraries(bench_service PRIVATE bench_rig nnt_client_objects)
add_dependencies(bench_service nntd)

# These two serve speed.py.
add_executable(bench_infer infer.c)
target_link_libraries(bench_infer PRIVATE bench_rig nnt_client_objects)

add_executable(bench_peak peak.c)
target_link_libraries(bench_peak PRIVATE nnt_kernels)
foreach(isa avx2 avx512 neon)
  if(TARGET nnt_kernels_${isa})
    add_library(bench_peak_${isa} OBJECT peak_loop.c)
    target_compile_definitions(bench_peak_${isa} PRIVATE NNT_ISA=${isa})
    target_compile_options(bench_peak_${isa} PRIVATE
      $<TARGET_PROPERTY:nnt_kernels_${isa},COMPILE_OPTIONS>)
    target_link_libraries(bench_peak_${isa} PRIVATE nnt_base)
    target_link_libraries(bench_peak PRIVATE bench_peak_${isa})
  endif()
endforeach()

set_target_properties(bench_service bench_infer bench_peak PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
