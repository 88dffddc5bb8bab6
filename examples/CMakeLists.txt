add_executable(train_and_infer train_and_infer.c)
target_link_libraries(train_and_infer PRIVATE nnt::nnt)
