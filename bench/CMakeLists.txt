add_executable(make_stream make_stream.c)
target_include_directories(make_stream PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

find_package(PkgConfig REQUIRED)
pkg_check_modules(lttng_ust REQUIRED IMPORTED_TARGET lttng-ust)

foreach(program event_cost cold_cost parallel_cost)
    add_executable(${program} ${program}.c lttng_peer.c)
    target_include_directories(${program} PRIVATE .)
    target_link_libraries(${program} PRIVATE kymo PkgConfig::lttng_ust Threads::Threads)
endforeach()

add_executable(run_cost run_cost.c)
target_link_libraries(run_cost PRIVATE kymo)

add_executable(serve_events serve_events.c)
target_include_directories(serve_events PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(serve_events PRIVATE kymo)

if(TARGET kymo_fiber)
    include(fibers.cmake)
endif()

include(http.cmake)

add_executable(wait_cost wait_cost.c)
target_link_libraries(wait_cost PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(instant_waits MODULE instant_waits.c)

add_executable(class_cost class_cost.c)
target_link_libraries(class_cost PRIVATE Threads::Threads)

add_executable(deflate_cost ${PROJECT_SOURCE_DIR}/tests/programs/deflate_filter.c)
target_include_directories(deflate_cost PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(deflate_cost PRIVATE kymo_static)

add_executable(python_sample python_sample.c)
target_link_libraries(python_sample PRIVATE kymo_host)

add_executable(commanded_loops ${PROJECT_SOURCE_DIR}/tests/programs/commanded.c)
target_link_libraries(commanded_loops PRIVATE Threads::Threads)
