# An app's project. It uses an installed nnt or, given NNT_REPOSITORY, builds its own.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C)

if(NNT_REPOSITORY)
  enable_testing()
  include(FetchContent)
  FetchContent_Declare(nnt GIT_REPOSITORY ${NNT_REPOSITORY} GIT_TAG ${NNT_COMMIT})
  FetchContent_MakeAvailable(nnt)

  get_directory_property(options COMPILE_OPTIONS)
  if(CMAKE_BUILD_TYPE OR CMAKE_C_STANDARD OR CMAKE_RUNTIME_OUTPUT_DIRECTORY OR options
     OR TARGET test_base OR EXISTS ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
    message(FATAL_ERROR "nnt has changed this project's settings")
  endif()
else()
  find_package(nnt 0.3 REQUIRED)
endif()

add_executable(app ${EXAMPLES}/train_and_infer.c)
target_link_libraries(app PRIVATE nnt::nnt)
