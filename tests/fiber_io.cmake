add_executable(fiber_io programs/fiber_io/main.c programs/fiber_io/waits.c
               programs/fiber_io/sockets.c programs/fiber_io/files.c)
target_link_libraries(fiber_io PRIVATE kymo_fiber)
