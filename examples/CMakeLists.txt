add_executable(server server.c)
target_link_libraries(server PRIVATE kymo)

add_executable(load load.c)
target_link_libraries(load PRIVATE Threads::Threads)

if(TARGET kymo_uv)
    add_executable(uv_timers uv_timers.c)
    target_link_libraries(uv_timers PRIVATE kymo_uv)
endif()

install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/kymo)
