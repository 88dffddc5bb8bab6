nnt_add_test(client_description test_description.c LIBRARIES nnt_client_objects nnt_test_support)
nnt_add_test(client_backbone test_backbone.c LIBRARIES nnt_client_objects nnt_test_support)
nnt_add_test(client_sources test_sources.c LIBRARIES nnt_client_objects nnt_test_support)
nnt_add_test(client_connect test_connect.c LIBRARIES nnt_client_objects nnt_test_support)
nnt_add_test(client_library test_library.c LIBRARIES nnt nnt_test_support)
nnt_add_test(client_infer test_infer.c LIBRARIES nnt nnt_test_support)
add_dependencies(test_client_connect nntd)
add_dependencies(test_client_infer nntd)
add_dependencies(test_client_library nntd train_and_infer)

# An app without sanitizers cannot load a library that has them.
if(NOT NNT_SANITIZE)
  add_test(NAME client_package
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR}/client/lib)
endif()
