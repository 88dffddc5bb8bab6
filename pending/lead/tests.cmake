nnt_add_test(client_builder client/test_builder.c LIBRARIES nnt nnt_test_support)
add_dependencies(test_client_builder nntd)
nnt_add_test(client_variables client/test_variables.c LIBRARIES nnt nnt_test_support)
add_dependencies(test_client_variables nntd)
