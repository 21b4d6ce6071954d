# add_image(NAME SOURCE...) links NAME.elf. `config_folder` is where kymo_config.h is.

set(here ${CMAKE_CURRENT_LIST_DIR})
include(${here}/../../cmake/firmware.cmake)

add_compile_options(${processor_flags} -Os -g -ffreestanding -Wall -Wextra)
include_directories(${config_folder} ${here}/boards ${here}/boards/${board} ${here}/common
                    ${here}/../../include)

# kymo and the board, compiled once for all images.
file(GLOB board_sources ${here}/boards/${board}/*.[cS] ${here}/common/*.c)
add_library(platform OBJECT ${board_sources})
target_link_libraries(platform PRIVATE kymo_firmware)

function(add_image name)
    set(script ${here}/boards/${board}/link.ld)
    add_executable(${name} ${ARGN})
    set_target_properties(${name} PROPERTIES SUFFIX .elf LINK_DEPENDS ${script})
    target_link_libraries(${name} PRIVATE platform gcc)
    target_link_options(${name} PRIVATE ${processor_flags} -nostdlib -T ${script} LINKER:--gc-sections)
endfunction()

file(GLOB example_sources ${here}/${example}/*.c)
