file(GLOB command_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "main.c$")

if(KYMO_FUZZ)
    add_library(fuzzed_commands OBJECT ${command_sources})
    target_link_libraries(fuzzed_commands PRIVATE kymo_host PkgConfig::kymo_curses)
endif()

# Without KYMO_FUZZ they are only compiled, for the linters.
foreach(target log stream settings deflate region image core)
    if(KYMO_FUZZ)
        add_executable(fuzz_${target} ${target}.c $<TARGET_OBJECTS:fuzzed_commands>)
        target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz_${target} OBJECT ${target}.c)
    endif()
    target_link_libraries(fuzz_${target} PRIVATE kymo_host PkgConfig::kymo_curses)
endforeach()
target_link_libraries(fuzz_deflate PRIVATE simulated_core)
