# The programs of test_failures.py.

add_executable(outputs programs/outputs.c)
target_link_libraries(outputs PRIVATE kymo)
target_compile_options(outputs PRIVATE -g)

kymo_add_preloaded(failing_calls)
