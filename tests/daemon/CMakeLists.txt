nnt_add_test(schedule test_schedule.c LIBRARIES nnt_schedule)
nnt_add_test(share test_share.c LIBRARIES nnt_schedule)
nnt_add_test(system_memory test_system_memory.c LIBRARIES nnt_schedule nnt_test_support)
nnt_add_test(gate test_gate.c ${PROJECT_SOURCE_DIR}/daemon/gate.c LIBRARIES nnt_test_support m)
nnt_add_test(sensors test_sensors.c ${PROJECT_SOURCE_DIR}/daemon/sensors.c
  LIBRARIES nnt_test_support m)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
nnt_add_test(store_thread test_store_thread.c ${PROJECT_SOURCE_DIR}/daemon/store_thread.c
  LIBRARIES PkgConfig::LIBUV Threads::Threads)

add_library(daemon_wire STATIC wire.c)
target_link_libraries(daemon_wire PUBLIC nnt_proto nnt_test_support)

foreach(suite jobs preprocessing server startup turns)
  nnt_add_test(daemon_${suite} test_${suite}.c LIBRARIES daemon_wire)
  add_dependencies(test_daemon_${suite} nntd)
endforeach()
nnt_add_test(daemon_inference test_inference.c LIBRARIES daemon_wire nnt_client_objects)
add_dependencies(test_daemon_inference nntd)
