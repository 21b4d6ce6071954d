add_executable(server server.c)
target_link_libraries(server PRIVATE kymo)

add_executable(load load.c)
target_link_libraries(load PRIVATE Threads::Threads)
