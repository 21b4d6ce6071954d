#   cmake -S examples/firmware -B build/rv64 -DPROCESSOR=rv64 && cmake --build build/rv64
cmake_minimum_required(VERSION 3.18)
include(processor.cmake)
project(kymo_firmware_example C ASM)

set(config_folder ${example})
include(image.cmake)
add_image(example ${example_sources})
