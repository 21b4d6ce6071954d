# libkymo-fiber, shared and static.

find_path(KYMO_URING_INCLUDE_DIR liburing.h ${kymo_no_cache})
find_library(KYMO_URING_LIBRARY uring ${kymo_no_cache})
string(REGEX REPLACE "^AMD64$" x86_64 kymo_processor "${CMAKE_SYSTEM_PROCESSOR}")
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/fiber/${kymo_processor}/switch.S)
    kymo_tell(STATUS "libkymo-fiber needs x86-64 or AArch64, so it is left out")
    return()
endif()

# By the C compiler and with its flags, so that no project has to take on a second language.
function(kymo_add_stack_switch target)
    set(source ${PROJECT_SOURCE_DIR}/src/fiber/${kymo_processor}/switch.S)
    set_source_files_properties(${source} PROPERTIES LANGUAGE C
                                COMPILE_OPTIONS "-x;assembler-with-cpp"
                                SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
    target_sources(${target} PRIVATE ${source})
endfunction()

file(GLOB kymo_fiber_sources CONFIGURE_DEPENDS src/fiber/*.c)
if(KYMO_URING_INCLUDE_DIR AND KYMO_URING_LIBRARY)
    set(kymo_uring_headers ${KYMO_URING_INCLUDE_DIR})
    set(kymo_uring ${KYMO_URING_LIBRARY})
    set(kymo_uring_flag " -luring")
else()
    kymo_tell(WARNING "liburing was not found, so fibers' file operations will use worker threads")
    list(TRANSFORM kymo_fiber_sources REPLACE "/file_ring.c$" "/without_uring/file_ring.c")
endif()

add_library(kymo_fiber_objects OBJECT EXCLUDE_FROM_ALL ${kymo_fiber_sources})
kymo_add_stack_switch(kymo_fiber_objects)
target_include_directories(kymo_fiber_objects PRIVATE include src src/port/linux/${kymo_architecture})
target_include_directories(kymo_fiber_objects SYSTEM PRIVATE ${kymo_uring_headers})
target_compile_definitions(kymo_fiber_objects PRIVATE ${kymo_parts_left_out})
set_target_properties(kymo_fiber_objects PROPERTIES COMPILE_OPTIONS "${kymo_options}"
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# A flag and not __has_include alone, so that installing valgrind later builds that file again.
find_path(KYMO_VALGRIND_INCLUDE_DIR valgrind/valgrind.h NO_CACHE)
if(KYMO_VALGRIND_INCLUDE_DIR)
    set_source_files_properties(src/fiber/stacks.c PROPERTIES COMPILE_DEFINITIONS KYMO_FOUND_VALGRIND)
endif()
# Calls into libkymo are on the hot path.
target_compile_options(kymo_fiber_objects PRIVATE -fno-plt)

kymo_add_libraries(kymo_fiber fiber kymo_fiber_objects)
target_link_libraries(kymo_fiber PUBLIC kymo PRIVATE ${kymo_uring})
target_link_libraries(kymo_fiber_static PUBLIC kymo_static PRIVATE $<BUILD_INTERFACE:${kymo_uring}>)
