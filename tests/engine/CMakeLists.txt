add_subdirectory(kernels)

add_library(nnt_engine_harness STATIC harness.c network_text.c random_models.c)
target_link_libraries(nnt_engine_harness PUBLIC nnt_engine PkgConfig::CMOCKA)

# Each test_NAME.c is a suite, and the files in NAME's folder of cases belong to it.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
file(GLOB op_gradients_cases CONFIGURE_DEPENDS op_cases/*.c)
list(APPEND op_gradients_cases ${PROJECT_SOURCE_DIR}/examples/plugins/prelu.c)
file(GLOB layer_gradients_cases CONFIGURE_DEPENDS layer_cases/*.c)
set(half_cases ${layer_gradients_cases})
set(batch_parts_cases ${layer_gradients_cases})
set(stepper_cases ${layer_gradients_cases})
set(tflite_cases ${layer_gradients_cases})
foreach(file ${suites})
  string(REGEX REPLACE "test_(.*)[.]c" "\\1" suite ${file})
  nnt_add_test(engine_${suite} ${file} ${${suite}_cases} LIBRARIES nnt_engine_harness)
endforeach()
