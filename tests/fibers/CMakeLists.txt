# The programs of test_fiber_behaviour.py.

add_executable(fiber_cases main.c deaths.c scheduling.c snapshots.c stacks.c sync.c)
target_include_directories(fiber_cases PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fiber_cases PRIVATE kymo_fiber_static m)

add_executable(fiber_stress stress.c)
target_link_libraries(fiber_stress PRIVATE kymo_fiber Threads::Threads)

add_executable(fiber_retrying retrying.c)
target_link_libraries(fiber_retrying PRIVATE kymo_fiber)

# The tests build these themselves. This is for the linters.
add_library(fiber_targets OBJECT EXCLUDE_FROM_ALL user.c
            ${PROJECT_SOURCE_DIR}/src/fiber/without_uring/file_ring.c)
target_include_directories(fiber_targets PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fiber_targets PRIVATE kymo_fiber)
