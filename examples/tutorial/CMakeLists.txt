pkg_check_modules(TURBOJPEG REQUIRED IMPORTED_TARGET libturbojpeg)
add_executable(tutorial_files tutorial_files.c)
target_link_libraries(tutorial_files PRIVATE PkgConfig::TURBOJPEG m)
