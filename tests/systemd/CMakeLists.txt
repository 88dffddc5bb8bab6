find_program(SOCKET_ACTIVATE systemd-socket-activate REQUIRED)
find_program(SYSTEMD_ANALYZE systemd-analyze REQUIRED)
find_program(SYSTEMD_SYSUSERS systemd-sysusers REQUIRED)

set(plugins ${PROJECT_BINARY_DIR}/tests/sandbox-plugins)
nnt_add_plugin(probe probe.c ${plugins})

foreach(suite activation sandbox settings units)
  nnt_add_test(systemd_${suite} test_${suite}.c LIBRARIES nnt_test_e2e)
  add_dependencies(test_systemd_${suite} nntd nntctl)
endforeach()
add_dependencies(test_systemd_sandbox plugin_probe)

target_compile_definitions(test_systemd_activation PRIVATE SOCKET_ACTIVATE="${SOCKET_ACTIVATE}")
target_compile_definitions(test_systemd_sandbox PRIVATE PROBE_PLUGINS="${plugins}")
target_compile_definitions(test_systemd_settings PRIVATE
  SHIPPED_SETTINGS="${PROJECT_SOURCE_DIR}/systemd/nntd.conf")
target_compile_definitions(test_systemd_units PRIVATE
  CMAKE="${CMAKE_COMMAND}" UNITS_BUILD_DIR="${PROJECT_BINARY_DIR}/systemd"
  SYSTEMD_ANALYZE="${SYSTEMD_ANALYZE}" SYSTEMD_SYSUSERS="${SYSTEMD_SYSUSERS}")
