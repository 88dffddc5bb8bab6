cmake_minimum_required(VERSION 3.22)
project(nnt VERSION 0.2.0 LANGUAGES C DESCRIPTION "Neural-network training on the device")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)

if(PROJECT_IS_TOP_LEVEL AND CMOCKA_FOUND AND SIMDE_INCLUDE_DIR)
  set(tests_by_default ON)
endif()
option(NNT_TESTS "Build the tests and the examples" ${tests_by_default})
option(NNT_WERROR "Treat warnings as errors" OFF)
set(NNT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(engine)
add_subdirectory(storage)
add_subdirectory(daemon)
add_subdirectory(client)

if(NNT_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
