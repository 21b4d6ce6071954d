find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Its functions may run before a sanitizer has started.
function(kymo_add_preloaded name)
    add_library(${name} MODULE programs/${name}.c)
    target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

kymo_add_preloaded(pretending)

# The core on a port whose clock and interrupts the tests control.
add_library(simulated_core STATIC ${kymo_portable_sources} simulated_port/port.c)
target_include_directories(simulated_core PUBLIC ../include ../src simulated_port)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c ../src/idle/*.c)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE simulated_core kymo_host PkgConfig::cmocka)

add_executable(simulator programs/simulator.c)
target_link_libraries(simulator PRIVATE simulated_core)

add_executable(deflate_filter programs/deflate_filter.c)
target_link_libraries(deflate_filter PRIVATE simulated_core)

foreach(program storm lifetime saving timing watched accounting measured served)
    add_executable(${program} programs/${program}.c)
    target_link_libraries(${program} PRIVATE kymo Threads::Threads)
endforeach()

add_executable(serving programs/serving.c)
target_link_libraries(serving PRIVATE kymo Threads::Threads)

foreach(program scheduled victim forking throttled jumping workers)
    add_executable(${program} programs/${program}.c)
    target_link_libraries(${program} PRIVATE kymo Threads::Threads)
endforeach()

target_include_directories(scheduled PRIVATE ../src)

add_executable(uv_loops programs/uv_loops.c programs/uv_callbacks.c)
target_link_libraries(uv_loops PRIVATE kymo_uv Threads::Threads)

foreach(program storm_check joining line_joiner)
    add_executable(${program} programs/${program}.c)
    target_link_libraries(${program} PRIVATE kymo_host)
endforeach()

# The tests build these themselves, each in several ways. This is for the linters.
file(GLOB target_sources CONFIGURE_DEPENDS targets/*.c)
add_library(test_targets OBJECT ${target_sources})
target_include_directories(test_targets PRIVATE ../include)

if(TARGET kymo_fiber)
    include(fiber_io.cmake)
endif()

include(cores.cmake)
include(failures.cmake)
include(run_events.cmake)
include(stalls.cmake)
if(TARGET kymo_fiber)
    include(fiber_reports.cmake)
    include(fiber_memory.cmake)
endif()
add_subdirectory(fuzz)
if(TARGET kymo_fiber)
    add_subdirectory(fibers)
endif()
include(run.cmake)
include(run_services.cmake)
include(sandboxes.cmake)
include(hosted_firmware/program.cmake)
