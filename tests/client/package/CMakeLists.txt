# A project of its own, which check.sh builds against an installed libnnt.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)
find_package(nnt 0.1 REQUIRED)
add_executable(app app.cpp)
target_compile_options(app PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(app PRIVATE nnt::nnt)
