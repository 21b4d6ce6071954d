# The firmware port on the build machine. The linter sees each file once, so of those that Linux
# builds too it gets only the ones that are empty there.

file(GLOB firmware_only CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/src/port/firmware/*.c ${PROJECT_SOURCE_DIR}/src/core/masked_*.c
     ${PROJECT_SOURCE_DIR}/src/format/static_stream.c)
set(shared_with_linux ${kymo_portable_sources})
list(REMOVE_ITEM shared_with_linux ${firmware_only})

add_library(hosted_firmware_core OBJECT ${shared_with_linux})
set_target_properties(hosted_firmware_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(hosted_firmware_core PUBLIC
                           ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_LIST_DIR})
target_compile_options(hosted_firmware_core PUBLIC -U__linux__ -Og)

add_executable(hosted_firmware ${CMAKE_CURRENT_LIST_DIR}/cases.c ${firmware_only})
target_link_libraries(hosted_firmware PRIVATE hosted_firmware_core Threads::Threads)
