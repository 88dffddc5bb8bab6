# The units hold whole paths, and `cmake --install --prefix` may still change those.
configure_file(install.cmake.in install_units.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_units.cmake)
