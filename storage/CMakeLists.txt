pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(nnt_storage STATIC ${sources})
target_link_libraries(nnt_storage PUBLIC nnt_base PRIVATE PkgConfig::SQLITE PkgConfig::XXHASH)
