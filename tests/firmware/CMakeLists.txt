# The images for one processor and one kymo_config.h. tests/support/firmware.py builds them.
cmake_minimum_required(VERSION 3.18)
set(examples ${CMAKE_CURRENT_LIST_DIR}/../../examples/firmware)
include(${examples}/processor.cmake)
# Spares each configuration the checks of the compiler.
set(CMAKE_C_COMPILER_WORKS ON)
set(CMAKE_RULE_MESSAGES OFF)
project(kymo_firmware_tests C ASM)

add_compile_options(-Werror -pipe)
if(NOT "${PROCESSOR} ${COUNTER}" STREQUAL "cortex-m3 example")
    # With more, the slot that a long run takes moves, and the path that is swept with it.
    add_compile_definitions(KYMO_MAX_HOLDUPS=1)
endif()
if(COUNTER STREQUAL "example")
    set(config_folder ${examples}/${example})
else()
    set(config_folder config)
    add_compile_definitions(COUNTER=${COUNTER})
endif()
include(${examples}/image.cmake)

# For time: no image calls these, and only the example's own lines are looked up.
set(unused ${kymo_firmware_sources})
list(FILTER unused INCLUDE REGEX "/(fiber_hooks|region_freeze|hooks|instrument)[.]c$")
set_source_files_properties(${unused} PROPERTIES HEADER_FILE_ONLY ON)
target_compile_options(platform PRIVATE -g0)

target_sources(platform PRIVATE defaults.c)
if(board STREQUAL "mps2" AND NOT COUNTER STREQUAL "example")
    target_sources(platform PRIVATE mps2_time.c)
endif()

add_image(timing timing.c)
if(COUNTER STREQUAL "example")
    add_image(example ${example_sources})
    add_image(hang hang.c)
    add_image(counting counting.c)
    add_image(garbage garbage.c)
endif()
# The sweep puts its own clock in place of board_time, which the Cortex-M example does not use.
if(board STREQUAL "virt" OR NOT COUNTER STREQUAL "example")
    add_image(sweep sweep.c sweep_scripts.c)
    target_link_options(sweep PRIVATE LINKER:--wrap=board_time)
endif()
