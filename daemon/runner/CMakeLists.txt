add_library(nnt_runner STATIC
  checkpoint.c
  data.c
  describe.c
  evaluate.c
  export.c
  link.c
  pace.c
  prepare.c
  runner.c
  serve.c
  train.c)
target_link_libraries(nnt_runner PUBLIC nnt_engine nnt_proto nnt_storage)
