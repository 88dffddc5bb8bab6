add_library(soak_crowd STATIC
  appenders.c askers.c crowd.c gauges.c keepers.c known.c rude.c trainers.c)
target_link_libraries(soak_crowd PUBLIC daemon_wire nnt_client_objects nnt_storage Threads::Threads)

foreach(campaign kills load)
  nnt_add_test(soak_${campaign} test_${campaign}.c LIBRARIES soak_crowd)
  add_dependencies(test_soak_${campaign} nntd nntctl)
endforeach()

# Declared in every build, so that the linter knows its flags.
add_library(soak_visible_close OBJECT EXCLUDE_FROM_ALL visible_close.c)
if(NNT_SANITIZE STREQUAL thread)
  target_sources(nntd PRIVATE $<TARGET_OBJECTS:soak_visible_close>)
endif()

nnt_add_test(swap_thread test_swap_thread.c ${PROJECT_SOURCE_DIR}/engine/runtime/swap.c
  LIBRARIES Threads::Threads)
