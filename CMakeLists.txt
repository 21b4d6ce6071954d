cmake_minimum_required(VERSION 3.21)
project(kymo VERSION 0.1.0 DESCRIPTION "A flight recorder and task profiler" LANGUAGES C)

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" kymo_is_top_level)
option(KYMO_COMMAND "Build the kymo command and the example" ${kymo_is_top_level})
option(KYMO_TESTS "Build the tests" OFF)
option(KYMO_BENCH "Build the benchmarks" OFF)
option(KYMO_FUZZ "Build the fuzz targets, with clang" OFF)
option(KYMO_WERROR "Treat warnings as errors" OFF)
set(KYMO_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(kymo_is_top_level AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    $<$<BOOL:${KYMO_WERROR}>:-Werror>)
if(KYMO_SANITIZE)
    add_compile_options(-fsanitize=${KYMO_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${KYMO_SANITIZE})
endif()

if(KYMO_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/library.cmake)
if(KYMO_COMMAND)
    include(cmake/command.cmake)
    add_subdirectory(examples)
endif()
if(KYMO_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(KYMO_BENCH)
    add_subdirectory(bench)
endif()
