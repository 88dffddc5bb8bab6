add_subdirectory(kernels)

add_library(nnt_engine_harness STATIC harness.c)
target_link_libraries(nnt_engine_harness PUBLIC nnt_engine PkgConfig::CMOCKA)

file(GLOB op_cases CONFIGURE_DEPENDS op_cases/*.c)
nnt_add_test(engine_op_gradients test_op_gradients.c ${op_cases} LIBRARIES nnt_engine_harness)

foreach(suite model passes runtime)
  nnt_add_test(engine_${suite} test_${suite}.c LIBRARIES nnt_engine_harness)
endforeach()
