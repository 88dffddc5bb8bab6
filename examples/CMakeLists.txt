add_executable(train_and_infer train_and_infer.c)
target_link_libraries(train_and_infer PRIVATE nnt::nnt)

add_executable(event_loop event_loop.c)
target_link_libraries(event_loop PRIVATE nnt::nnt)

add_executable(personalise personalise/personalise.c)
target_link_libraries(personalise PRIVATE nnt::nnt m)

# nnt_add_plugin(TYPE SOURCE FOLDER) builds FOLDER/TYPE.so, which links against nothing of nnt's.
function(nnt_add_plugin type source folder)
  add_library(plugin_${type} MODULE ${source})
  target_include_directories(plugin_${type} PRIVATE
    ${PROJECT_SOURCE_DIR}/base/include ${PROJECT_SOURCE_DIR}/engine/include)
  target_link_libraries(plugin_${type} PRIVATE m)
  set_target_properties(plugin_${type} PROPERTIES
    OUTPUT_NAME ${type} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

nnt_add_plugin(prelu plugins/prelu.c ${PROJECT_BINARY_DIR}/plugins)
nnt_add_plugin(rmsprop plugins/rmsprop.c ${PROJECT_BINARY_DIR}/plugins)
