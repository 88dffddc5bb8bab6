set(public_suites builder feeding follow infer library loop threads variables)

# The others reach what the shared library hides.
nnt_list_suites(inner_suites)
list(REMOVE_ITEM inner_suites ${public_suites})
foreach(suite ${inner_suites})
  nnt_add_test(client_${suite} test_${suite}.c LIBRARIES nnt_client_objects nnt_test_support)
  add_dependencies(test_client_${suite} nntd)
endforeach()

add_library(client_served STATIC served.c)
target_link_libraries(client_served PUBLIC nnt nnt_test_e2e Threads::Threads)
target_compile_definitions(client_served PRIVATE NNT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")

foreach(suite ${public_suites})
  nnt_add_test(client_${suite} test_${suite}.c LIBRARIES client_served)
  add_dependencies(test_client_${suite} nntd nntctl)
endforeach()
add_dependencies(test_client_library train_and_infer)
add_dependencies(test_client_follow event_loop train_and_infer)

# An app without sanitizers cannot load a library that has them.
if(NOT NNT_SANITIZE)
  add_test(NAME client_package
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR}/client/lib)
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS AND PROJECT_IS_TOP_LEVEL)
    add_test(NAME debian_package
      COMMAND ${PROJECT_SOURCE_DIR}/tests/package/unpacked.sh ${PROJECT_BINARY_DIR})
  endif()
endif()
