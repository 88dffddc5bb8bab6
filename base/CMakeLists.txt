add_library(nnt_base STATIC
  alloc.c
  clock.c
  dtype.c
  error.c
  io.c
  log.c
  parse.c
  paths.c
  region.c
  suggest.c
  text.c)
target_include_directories(nnt_base PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(nnt_base PUBLIC m)
