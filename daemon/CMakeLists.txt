pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

add_subdirectory(runner)

# The policy stands alone, so that it is tested without a daemon.
add_library(nnt_schedule STATIC schedule.c share.c system_memory.c)
target_link_libraries(nnt_schedule PUBLIC nnt_base)

add_executable(nntd
  allowance.c
  call.c
  channel.c
  checkpoint_requests.c
  config.c
  connection.c
  convert.c
  dataset_requests.c
  inference.c
  job.c
  job_spec.c
  job_transfer.c
  listener.c
  main.c
  model_requests.c
  process.c
  queue.c
  requests.c
  run.c
  run_record.c
  run_report.c
  run_requests.c
  service.c
  short_job.c
  status_requests.c
  store_thread.c
  uploads.c)
target_link_libraries(nntd PRIVATE
  nnt_proto nnt_runner nnt_schedule nnt_storage
  PkgConfig::INIH PkgConfig::LIBUV PkgConfig::POPT Threads::Threads)
install(TARGETS nntd)
