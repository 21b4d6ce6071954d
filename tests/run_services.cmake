# A server for the tests of signals and supervisors. As Debian's, it has no sanitizer.
add_executable(steered targets/steered.c)
set_target_properties(steered PROPERTIES COMPILE_OPTIONS "-O2;-g;-U_FORTIFY_SOURCE" LINK_OPTIONS "")
