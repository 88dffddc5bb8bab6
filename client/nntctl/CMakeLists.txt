pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main[.]c$")
# All but main(), so that the manual page can be made from the table of commands.
add_library(nnt_commands OBJECT ${sources})
target_link_libraries(nnt_commands PUBLIC nnt nnt_base PkgConfig::POPT PkgConfig::JANSSON)

add_executable(nntctl main.c)
target_link_libraries(nntctl PRIVATE nnt_commands)

# So that it finds libnnt under any prefix.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(nntctl PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS nntctl)
