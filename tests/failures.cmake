# The programs of test_failures.py.

add_executable(outputs programs/outputs.c)
target_link_libraries(outputs PRIVATE kymo)
target_compile_options(outputs PRIVATE -g)

# Its malloc runs before a sanitizer has started.
add_library(failing_calls MODULE programs/failing_calls.c)
target_link_libraries(failing_calls PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(failing_calls PRIVATE -fno-sanitize=all)
target_link_options(failing_calls PRIVATE -fno-sanitize=all)
set_target_properties(failing_calls PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
