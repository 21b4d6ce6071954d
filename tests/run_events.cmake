# It stands for a program of the user's, so it has neither kymo nor a sanitizer.
file(GLOB planted_sources CONFIGURE_DEPENDS programs/planted/*.c)
add_executable(planted ${planted_sources})
target_compile_options(planted PRIVATE -fno-sanitize=all -g)
target_link_options(planted PRIVATE -fno-sanitize=all)
target_link_libraries(planted PRIVATE Threads::Threads)
