pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
# Only for its headers: libsystemd.h says why it is loaded late.
pkg_check_modules(LIBSYSTEMD REQUIRED libsystemd)

add_subdirectory(runner)

# The policy stands alone, so that it is tested without a daemon.
add_library(nnt_schedule STATIC schedule.c share.c system_memory.c)
target_link_libraries(nnt_schedule PUBLIC nnt_base)

file(GLOB sources CONFIGURE_DEPENDS *.c)
get_target_property(policy_sources nnt_schedule SOURCES)
list(TRANSFORM policy_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${policy_sources} ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
# All but main(), so that the fuzzer of requests can run a daemon in its own process.
add_library(nnt_daemon STATIC ${sources})
target_link_libraries(nnt_daemon PUBLIC
  nnt_proto nnt_runner nnt_schedule nnt_storage
  PkgConfig::INIH PkgConfig::LIBUV PkgConfig::POPT Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(nnt_daemon PRIVATE ${LIBSYSTEMD_INCLUDE_DIRS})

add_executable(nntd main.c)
target_link_libraries(nntd PRIVATE nnt_daemon)
install(TARGETS nntd)
