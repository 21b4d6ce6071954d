add_executable(server server.c)
target_link_libraries(server PRIVATE kymo)

add_executable(load load.c)
target_link_libraries(load PRIVATE Threads::Threads)

if(TARGET kymo_uv)
    add_executable(uv_timers uv_timers.c)
    target_link_libraries(uv_timers PRIVATE kymo_uv)
endif()

if(TARGET kymo_fiber)
    add_library(file_server_http OBJECT http/request.c http/reply.c)
    target_include_directories(file_server_http PUBLIC http)
    add_executable(file_server http/main.c http/connections.c)
    target_link_libraries(file_server PRIVATE file_server_http kymo_fiber)
endif()
