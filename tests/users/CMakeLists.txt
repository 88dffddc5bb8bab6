add_library(users_guests STATIC attempts.c guests.c)
target_link_libraries(users_guests PUBLIC daemon_wire)

foreach(suite fairness isolation published quotas timer)
  nnt_add_test(users_${suite} test_${suite}.c LIBRARIES users_guests)
  add_dependencies(test_users_${suite} nntd)
endforeach()
