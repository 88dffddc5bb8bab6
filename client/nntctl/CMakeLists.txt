pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(nntctl ${sources})
target_link_libraries(nntctl PRIVATE nnt nnt_base PkgConfig::POPT PkgConfig::JANSSON)

# So that it finds libnnt under any prefix.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(nntctl PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS nntctl)
