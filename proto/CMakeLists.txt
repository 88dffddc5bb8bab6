pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB definitions CONFIGURE_DEPENDS *.proto)
foreach(definition ${definitions})
  cmake_path(GET definition STEM schema)
  add_custom_command(
    OUTPUT ${generated}/proto/${schema}.pb-c.c ${generated}/proto/${schema}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${generated} -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${definition})
  list(APPEND schemas ${generated}/proto/${schema}.pb-c.c)
endforeach()

add_library(nnt_proto STATIC frame.c ${schemas})
target_include_directories(nnt_proto SYSTEM PUBLIC ${generated})
target_link_libraries(nnt_proto PUBLIC nnt_base PkgConfig::PROTOBUF_C)
