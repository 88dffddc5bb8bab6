file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(nnt_runner STATIC ${sources})
target_link_libraries(nnt_runner PUBLIC nnt_engine nnt_proto nnt_storage)
