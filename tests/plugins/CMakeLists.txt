set(folder ${PROJECT_BINARY_DIR}/tests/plugin-dir)
nnt_add_plugin(crashing faulty.c ${folder})
nnt_add_plugin(greedy greedy.c ${folder})
nnt_add_plugin(future faulty.c ${folder})
target_compile_definitions(plugin_future PRIVATE CLAIMED_VERSION=999)

nnt_add_test(plugins test_plugins.c LIBRARIES nnt_test_e2e)
target_compile_definitions(test_plugins PRIVATE
  EXAMPLE_PLUGINS="${PROJECT_BINARY_DIR}/plugins" FAULTY_PLUGINS="${folder}")
add_dependencies(test_plugins
  nntd nntctl plugin_prelu plugin_rmsprop plugin_crashing plugin_future plugin_greedy)
