pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

add_library(fuzz_support STATIC fuzz.c)
target_link_libraries(fuzz_support PUBLIC nnt_base)
target_compile_definitions(fuzz_support
  INTERFACE NNT_FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

# The engine and libnnt cannot share a program, so a target links one of these two sides.
add_library(nnt_fuzz_service STATIC hosted_daemon.c models.c)
target_link_libraries(nnt_fuzz_service PUBLIC fuzz_support nnt_daemon PkgConfig::INIH)
add_library(nnt_fuzz_client STATIC samples.c)
target_link_libraries(nnt_fuzz_client PUBLIC fuzz_support nnt_client_objects)
# Objects reach only the programs that name them.
set(client_objects nnt_client_objects)

foreach(side service client)
  if(NOT NNT_FUZZ)
    nnt_add_test(fuzz_${side} replay.c LIBRARIES nnt_fuzz_${side} ${${side}_objects})
    target_include_directories(test_fuzz_${side} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${side})
    file(GENERATE OUTPUT ${side}/targets.inc
      CONTENT "$<JOIN:$<TARGET_PROPERTY:nnt_fuzz_${side},ROWS>,\n>\n")
  endif()
endforeach()

# nnt_fuzz_target(NAME SIDE MUTATIONS [SEEDS PATTERN...] [CAMPAIGN_SEEDS PATTERN...]) makes
# targets/NAME.c the libFuzzer program fuzz_NAME, or else adds it to its side's replay, with that
# many mutations. Its seeds are corpus/NAME/ and the patterns, which are relative to tests/.
function(nnt_fuzz_target name side mutations)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SEEDS;CAMPAIGN_SEEDS")
  set(seeds fuzz/corpus/${name}/* ${arg_SEEDS})
  list(TRANSFORM seeds PREPEND ${PROJECT_SOURCE_DIR}/tests/)
  if(NNT_FUZZ)
    add_executable(fuzz_${name} targets/${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE nnt_fuzz_${side} ${${side}_objects})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    file(GLOB files ${seeds} ${arg_CAMPAIGN_SEEDS})
    list(JOIN files , files)
    file(WRITE ${PROJECT_BINARY_DIR}/seeds/${name} "${files}")
  else()
    target_sources(test_fuzz_${side} PRIVATE targets/${name}.c)
    set_source_files_properties(targets/${name}.c PROPERTIES
      COMPILE_DEFINITIONS LLVMFuzzerTestOneInput=fuzz_target_${name})
    list(JOIN seeds "\", \"" seeds)
    set_property(TARGET nnt_fuzz_${side} APPEND PROPERTY ROWS
      "TARGET(${name}, ${mutations}, \"${seeds}\")")
  endif()
endfunction()

nnt_fuzz_target(onnx service 150 SEEDS data/cases/onnx/*/model.onnx
  CAMPAIGN_SEEDS /usr/share/libonnx-testdata/data/node/*/model.onnx)
nnt_fuzz_target(safetensors service 200)
nnt_fuzz_target(tflite service 200)
nnt_fuzz_target(bin service 50)
nnt_fuzz_target(sections service 200 SEEDS data/cases/nntrainer/*/model.ini)
nnt_fuzz_target(frames service 200 SEEDS fuzz/corpus/requests/*)
nnt_fuzz_target(requests service 60)
nnt_fuzz_target(npy client 200 SEEDS data/cases/onnx/*/*.npy)
nnt_fuzz_target(npz client 200 SEEDS data/cases/onnx/*/train.npz)
nnt_fuzz_target(idx client 200)
nnt_fuzz_target(table client 200)
nnt_fuzz_target(ini client 200 SEEDS data/cases/nntrainer/*/model.ini)
