pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(damage_harm STATIC harm.c)
target_link_libraries(damage_harm PUBLIC nnt_test_e2e PkgConfig::SQLITE)

nnt_list_suites(suites)
foreach(suite ${suites})
  nnt_add_test(damage_${suite} test_${suite}.c LIBRARIES damage_harm)
  add_dependencies(test_damage_${suite} nntd nntctl)
endforeach()
target_link_libraries(test_damage_backup PRIVATE nnt_client_objects)
