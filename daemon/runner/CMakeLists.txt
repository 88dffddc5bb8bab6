pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(nnt_runner STATIC ${sources})
target_link_libraries(nnt_runner PUBLIC nnt_engine nnt_proto nnt_storage PRIVATE PkgConfig::SECCOMP)
