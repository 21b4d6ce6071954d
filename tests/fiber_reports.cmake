# The program of test_fiber_reports.py.

add_executable(reported_fibers programs/reported_fibers.c)
target_link_libraries(reported_fibers PRIVATE kymo_fiber Threads::Threads)
target_compile_options(reported_fibers PRIVATE -finstrument-functions)

add_executable(many_events ${PROJECT_SOURCE_DIR}/bench/make_recording.c)
target_link_libraries(many_events PRIVATE kymo_fiber)

add_executable(released_sample released/sample.c)
target_link_libraries(released_sample PRIVATE kymo_fiber_static)
