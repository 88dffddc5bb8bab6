nnt_add_test(daemon_inference daemon/test_inference.c LIBRARIES daemon_wire nnt_client_objects)
add_dependencies(test_daemon_inference nntd)

add_subdirectory(bench)
