add_executable(event_loop ${PROJECT_SOURCE_DIR}/examples/event_loop.c)
target_link_libraries(event_loop PRIVATE nnt::nnt)

foreach(suite loop follow threads)
  nnt_add_test(client_${suite} client/test_${suite}.c client/served.c
    LIBRARIES nnt nnt_test_support Threads::Threads)
  add_dependencies(test_client_${suite} nntd)
endforeach()
add_dependencies(test_client_follow event_loop train_and_infer)
