if(TARGET file_server)
    add_executable(epoll_file_server epoll_file_server.c)
    target_link_libraries(epoll_file_server PRIVATE file_server_http)
endif()
