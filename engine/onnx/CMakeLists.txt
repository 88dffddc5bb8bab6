pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(schema ${generated}/engine/onnx/onnx.pb-c)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${schema}.c ${schema}.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/onnx.proto
  DEPENDS onnx.proto)

add_library(nnt_onnx STATIC parse.c ${schema}.c)
target_include_directories(nnt_onnx SYSTEM PUBLIC ${generated})
target_link_libraries(nnt_onnx PUBLIC nnt_base PkgConfig::PROTOBUF_C)
