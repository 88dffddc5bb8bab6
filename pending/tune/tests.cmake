nnt_add_test(sensors daemon/test_sensors.c ../daemon/sensors.c LIBRARIES nnt_test_support m)
