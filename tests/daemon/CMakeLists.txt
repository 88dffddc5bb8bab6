nnt_add_test(schedule test_schedule.c LIBRARIES nnt_schedule)
nnt_add_test(share test_share.c LIBRARIES nnt_schedule)
nnt_add_test(system_memory test_system_memory.c LIBRARIES nnt_schedule nnt_test_support)

add_library(daemon_wire STATIC wire.c)
target_link_libraries(daemon_wire PUBLIC nnt_proto nnt_test_support)

foreach(suite jobs server startup)
  nnt_add_test(daemon_${suite} test_${suite}.c LIBRARIES daemon_wire)
  add_dependencies(test_daemon_${suite} nntd)
endforeach()
