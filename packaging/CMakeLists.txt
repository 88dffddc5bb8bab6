# What is installed besides the programs, the library and the units. Files whose place differs are
# in two components: "plain" for `cmake --install`, and "debian" for the package.

add_subdirectory(manual)

install(FILES completion/nntctl.bash RENAME nntctl
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion/_nntctl
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT plain)

install(FILES ../README.md TYPE DOC)
install(FILES ../LICENSE TYPE DOC COMPONENT plain)
install(DIRECTORY ../docs ../examples TYPE DOC USE_SOURCE_PERMISSIONS
  PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(debian)
endif()
