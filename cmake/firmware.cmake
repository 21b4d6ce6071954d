# The target kymo_firmware, for a bare-metal project. Its sources are compiled as part of each target
# that links it, with that target's flags and its own kymo_config.h.

include_guard(GLOBAL)
get_filename_component(kymo_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

if(NOT KYMO_PORT)
    string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_C_COMPILER_TARGET}" kymo_processor)
    get_filename_component(kymo_compiler "${CMAKE_C_COMPILER}" NAME)
    if("${kymo_processor} ${kymo_compiler}" MATCHES "riscv|rv32|rv64")
        set(KYMO_PORT riscv)
    elseif("${kymo_processor} ${kymo_compiler}" MATCHES "arm|cortex|thumb")
        set(KYMO_PORT cortex-m)
    endif()
endif()
get_filename_component(kymo_port_folder "${KYMO_PORT}" ABSOLUTE BASE_DIR "${kymo_root}/src/port")
if(NOT EXISTS "${kymo_port_folder}/port_types.h")
    message(FATAL_ERROR "Set KYMO_PORT to cortex-m, riscv or the full path of a port's folder")
endif()

file(GLOB kymo_firmware_sources CONFIGURE_DEPENDS
     "${kymo_root}/src/core/*.c" "${kymo_root}/src/format/*.c" "${kymo_root}/src/port/firmware/*.c")

add_library(kymo_firmware INTERFACE)
target_sources(kymo_firmware INTERFACE ${kymo_firmware_sources})
target_include_directories(kymo_firmware INTERFACE
                           "${kymo_root}/include" "${kymo_root}/src" "${kymo_port_folder}")
target_compile_features(kymo_firmware INTERFACE c_std_11)
target_compile_options(kymo_firmware INTERFACE
                       "$<$<COMPILE_LANGUAGE:C>:-ffunction-sections;-fdata-sections>")
target_link_options(kymo_firmware INTERFACE LINKER:--gc-sections)

# The same for FreeRTOS, where FreeRTOSConfig.h takes the place of kymo_config.h.
add_library(kymo_freertos INTERFACE)
target_sources(kymo_freertos INTERFACE "${kymo_root}/src/adapters/freertos/freertos.c")
target_include_directories(kymo_freertos INTERFACE "${kymo_root}/src/adapters/freertos")
target_link_libraries(kymo_freertos INTERFACE kymo_firmware)

# FreeRTOS's own build compiles the kernel apart, with what the target freertos_config gives it.
if(TARGET freertos_config)
    target_include_directories(freertos_config INTERFACE
                               "${kymo_root}/include" "${kymo_root}/src/adapters/freertos")
endif()

foreach(part EVENTS ACCOUNTING NESTING HOOK_SYMBOLS TRACER_NAMES)
    if(DEFINED KYMO_WITH_${part} AND NOT KYMO_WITH_${part})
        target_compile_definitions(kymo_firmware INTERFACE KYMO_WITH_${part}=0)
    endif()
endforeach()
