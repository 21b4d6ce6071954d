# The program of test_fiber_memory.py is the benchmark's. It also shows that the archives link.

add_executable(fiber_memory ${PROJECT_SOURCE_DIR}/bench/parked_fibers.c)
target_link_libraries(fiber_memory PRIVATE kymo_fiber_static)
