# Programs for kymo run. As Debian's, they have no sanitizer.
foreach(program loops fortified_loops)
    add_executable(${program} targets/loops.c)
    set_target_properties(${program} PROPERTIES COMPILE_OPTIONS "-O2;-g" LINK_OPTIONS "")
    target_link_libraries(${program} PRIVATE Threads::Threads)
endforeach()
target_compile_options(loops PRIVATE -U_FORTIFY_SOURCE)
target_compile_options(fortified_loops PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
