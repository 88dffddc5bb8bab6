pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

target_sources(nnt_engine PRIVATE description.c header.c names.c read.c write.c)
# The C library's resolver has the base64 functions.
target_link_libraries(nnt_engine PRIVATE PkgConfig::JANSSON resolv)
