# The program of test_run_sandboxes.py and test_run_hosts.py, and the same as a library for dlopen.
add_executable(steps targets/steps.c targets/steps_alone.c)
add_library(steps_plugin MODULE targets/steps.c targets/steps_alone.c)
foreach(target steps steps_plugin)
    set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "-O2;-g;-U_FORTIFY_SOURCE" LINK_OPTIONS ""
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
