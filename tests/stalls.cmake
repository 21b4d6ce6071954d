# The programs of test_stalls.py and test_running_stacks.py.

add_executable(refusing programs/refusing.c)

# The second needs its frame pointer to be unwound, which a blocked thread does not give away.
foreach(program stalling stalling_unoptimised)
    add_executable(${program} programs/stalling.c)
    target_link_libraries(${program} PRIVATE kymo Threads::Threads ${CMAKE_DL_LIBS})
    target_compile_options(${program} PRIVATE -g)
endforeach()
target_compile_options(stalling_unoptimised PRIVATE -O0)

foreach(level 0 2)
    add_executable(stalling_busy_O${level} programs/stalling_busy.c)
    target_link_libraries(stalling_busy_O${level} PRIVATE Threads::Threads)
    # A sanitizer's own calls and frames would change what each handler leaves on the stack.
    set_target_properties(stalling_busy_O${level} PROPERTIES COMPILE_OPTIONS "-O${level};-g" LINK_OPTIONS "")
endforeach()

add_library(stalling_plugin MODULE programs/stalling_plugin.c)
set_target_properties(stalling_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(TARGET kymo_fiber)
    add_executable(stalling_fiber programs/stalling_fiber.c)
    target_link_libraries(stalling_fiber PRIVATE kymo_fiber)
endif()
