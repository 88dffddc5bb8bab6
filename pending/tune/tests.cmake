nnt_add_test(sensors daemon/test_sensors.c ../daemon/sensors.c LIBRARIES nnt_test_support m)
nnt_add_test(e2e_tuning e2e/test_tuning.c LIBRARIES nnt_test_e2e)
add_dependencies(test_e2e_tuning nntd nntctl personalise)

nnt_add_test(users_timer users/test_timer.c LIBRARIES users_guests)
add_dependencies(test_users_timer nntd)
