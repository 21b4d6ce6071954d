# Programs for kymo run. As Debian's, they have no sanitizer.
foreach(program loops fortified_loops loop_shapes family frugal_loop obedient phases runtimes)
    string(REPLACE fortified_ "" source ${program})
    add_executable(${program} targets/${source}.c)
    set_target_properties(${program} PROPERTIES COMPILE_OPTIONS "-O2;-g;-U_FORTIFY_SOURCE" LINK_OPTIONS "")
    target_link_libraries(${program} PRIVATE Threads::Threads)
endforeach()
target_compile_options(fortified_loops PRIVATE -D_FORTIFY_SOURCE=2)
target_link_libraries(runtimes PRIVATE uring)

add_executable(commanded programs/commanded.c)
target_compile_definitions(commanded PRIVATE WITH_RING)
target_link_libraries(commanded PRIVATE uring Threads::Threads)
