# The manual pages. Commands, options and settings come from the tables that the programs use.

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "The manual pages are left out: making them needs CMAKE_CROSSCOMPILING_EMULATOR")
  return()
endif()

add_executable(nnt_fill_page fill_page.c ${PROJECT_SOURCE_DIR}/daemon/settings.c)
target_link_libraries(nnt_fill_page PRIVATE nnt_commands)
set_target_properties(nnt_fill_page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(page nntctl.1 libnnt.3 nntd.conf.5 nntd.8)
  set(made ${CMAKE_CURRENT_BINARY_DIR}/${page})
  configure_file(${page}.in ${page}.in @ONLY)
  add_custom_command(OUTPUT ${made}
    COMMAND nnt_fill_page < ${page}.in > ${page}
    DEPENDS nnt_fill_page ${made}.in)
  list(APPEND pages ${made})
  string(REGEX MATCH "[0-9]$" section ${page})
  install(FILES ${made} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

# So that building just the programs is enough for installing.
add_custom_target(nnt_manual DEPENDS ${pages})
add_dependencies(nntctl nnt_manual)
