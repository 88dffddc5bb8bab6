include(CMakePackageConfigHelpers)

# nnt_install_library(FOLDER COMPONENT NAME [EXCLUDE_FROM_ALL]) installs libnnt in FOLDER, with the
# files through which pkg-config and find_package() find it. The Debian package has its own folder.
function(nnt_install_library folder)
  cmake_parse_arguments(arg "" COMPONENT "" ${ARGN})
  set(made ${CMAKE_CURRENT_BINARY_DIR})

  install(TARGETS nnt EXPORT nnt_${arg_COMPONENT} LIBRARY DESTINATION ${folder} ${ARGN})
  install(EXPORT nnt_${arg_COMPONENT} NAMESPACE nnt:: FILE nnt-config.cmake
    DESTINATION ${folder}/cmake/nnt ${ARGN})
  write_basic_package_version_file(nnt-config-version.cmake COMPATIBILITY SameMajorVersion)
  install(FILES ${made}/nnt-config-version.cmake DESTINATION ${folder}/cmake/nnt ${ARGN})

  # Relative to the file itself, so that it holds for any `cmake --install --prefix`.
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE whole)
  file(RELATIVE_PATH pc_to_includedir ${whole}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/nnt.pc.in nnt.pc @ONLY)
  install(FILES ${made}/nnt.pc DESTINATION ${folder}/pkgconfig ${ARGN})
endfunction()
