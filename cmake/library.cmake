# libkymo, shared and static. It needs only libc.

include(cmake/add_libraries.cmake)

file(GLOB kymo_portable_sources CONFIGURE_DEPENDS src/format/*.c src/core/*.c)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(kymo_architecture x86_64)
else()
    set(kymo_architecture generic)
endif()
file(GLOB kymo_port_sources CONFIGURE_DEPENDS src/port/linux/*.c)

add_library(kymo_objects OBJECT EXCLUDE_FROM_ALL
            ${kymo_portable_sources} ${kymo_port_sources})
target_include_directories(kymo_objects PRIVATE
                           include src src/port/linux src/port/linux/${kymo_architecture})
set_target_properties(kymo_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# A project that builds everything with -finstrument-functions must not send kymo into itself.
string(REGEX REPLACE "-finstrument-functions[^ ]*" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
get_target_property(kymo_options kymo_objects COMPILE_OPTIONS)
list(FILTER kymo_options EXCLUDE REGEX "^-finstrument-functions")
set_target_properties(kymo_objects PROPERTIES COMPILE_OPTIONS "${kymo_options}")

# <kymo/options.h> has the defaults, so a program needs a flag only for a part that is left out.
set(kymo_parts_left_out "")
set(kymo_part_flags "")
foreach(part EVENTS ACCOUNTING NESTING HOOK_SYMBOLS TRACER_NAMES SELF)
    if(NOT KYMO_WITH_${part})
        list(APPEND kymo_parts_left_out KYMO_WITH_${part}=0)
        string(APPEND kymo_part_flags " -DKYMO_WITH_${part}=0")
    endif()
endforeach()
target_compile_definitions(kymo_objects PRIVATE ${kymo_parts_left_out})
# Bound at load, as the shared library is, also from the archive in a program that binds lazily.
target_compile_options(kymo_objects PRIVATE -fno-plt)

kymo_add_libraries(kymo kymo kymo_objects)
foreach(library kymo kymo_static)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_compile_definitions(${library} INTERFACE ${kymo_parts_left_out})
endforeach()
