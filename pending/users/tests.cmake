nnt_add_test(storage_owners storage/test_owners.c LIBRARIES storage_fixture)

pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
nnt_add_test(store_thread daemon/test_store_thread.c ../daemon/store_thread.c
  LIBRARIES PkgConfig::LIBUV Threads::Threads)

add_library(users_guests STATIC users/attempts.c users/guests.c)
target_link_libraries(users_guests PUBLIC daemon_wire)
foreach(suite fairness isolation published quotas)
  nnt_add_test(users_${suite} users/test_${suite}.c LIBRARIES users_guests)
  add_dependencies(test_users_${suite} nntd)
endforeach()
