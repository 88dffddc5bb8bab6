# Language, warnings and output folders for every target.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# A project that includes this one may have no build type, and would then train many times slower.
add_compile_options($<$<CONFIG:>:-O2>)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 NNT_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla
  -Wpointer-arith -Wimplicit-fallthrough -fstack-protector-strong)
if(NNT_WERROR)
  add_compile_options(-Werror)
endif()
if(NNT_FUZZ)
  set(NNT_SANITIZE fuzzer-no-link,address,undefined)
endif()
if(NNT_SANITIZE)
  # Reports need only line numbers, and full debugging information is slow to make.
  add_compile_options(-O1 -g1 -fsanitize=${NNT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NNT_SANITIZE})
  # clang counts NULL + 0, the end of an empty array, as an overflow. The gcc build keeps
  # the rest of that check.
  if(NNT_FUZZ)
    add_compile_options(-fno-sanitize=pointer-overflow)
  endif()
  # The tests start thousands of processes, which is quicker with the runtimes linked in. Shared
  # libraries and plugins then find them in the program.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    add_link_options(-static-libasan -static-libubsan -rdynamic)
  endif()
endif()
