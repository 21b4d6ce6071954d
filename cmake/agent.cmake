# The libraries that kymo run preloads.

# They go into programs that have no sanitizer's runtime, which only UBSan can do without.
set(kymo_agent_options ${kymo_options} -fno-plt -U_FORTIFY_SOURCE -ffunction-sections -fdata-sections)
list(FILTER kymo_agent_options EXCLUDE REGEX "^-fsanitize=")
if(KYMO_SANITIZE MATCHES undefined)
    list(APPEND kymo_agent_options -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    # libgcc's helpers for atomics need a function of glibc's, and a program of musl would not start.
    list(APPEND kymo_agent_options -mno-outline-atomics)
endif()

# Linked against this empty libc.so.6, they ask for no version of any function. So they load into
# programs of any glibc, and of musl, which takes that name for its own.
file(CONFIGURE OUTPUT generated/any_libc.c CONTENT "typedef int nothing;\n")
add_library(kymo_any_libc SHARED EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/generated/any_libc.c)
set_target_properties(kymo_any_libc PROPERTIES OUTPUT_NAME kymo-any-libc NO_SONAME ON COMPILE_OPTIONS ""
                      LINK_OPTIONS "-nostdlib;-Wl,-soname,libc.so.6"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/generated)

function(kymo_add_agent_library target name)
    add_library(${target} SHARED ${ARGN})
    target_include_directories(${target} PRIVATE include src src/port/linux src/port/linux/${kymo_architecture})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
                          COMPILE_OPTIONS "${kymo_agent_options}"
                          LINK_OPTIONS "-nodefaultlibs;-Wl,-z,now,-z,nodelete,--gc-sections,--no-as-needed"
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/agent
                          SKIP_BUILD_RPATH ON)
    target_link_libraries(${target} PRIVATE kymo_any_libc gcc Threads::Threads)
    set_property(DIRECTORY APPEND PROPERTY KYMO_AGENTS ${target})
endfunction()

file(GLOB kymo_agent_sources CONFIGURE_DEPENDS src/agent/*.c src/idle/*.c src/port/agent/*.c)
foreach(shared clock crash_note fault handover lines loaded_elf modules rings settings)
    list(APPEND kymo_agent_sources src/port/linux/${shared}.c)
endforeach()
kymo_add_agent_library(kymo_agent kymo-agent ${kymo_agent_sources} ${kymo_portable_sources})
# src/host/run/preload.c has the reason for this link.
set(kymo_agent_link ${PROJECT_BINARY_DIR}/agent/libkymo-agent-before-libasan.so)
add_custom_command(TARGET kymo_agent POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libkymo-agent.so ${kymo_agent_link})
# Its runs never nest.
set_property(TARGET kymo_agent APPEND PROPERTY COMPILE_OPTIONS -UKYMO_WITH_NESTING -DKYMO_WITH_NESTING=0)
target_compile_definitions(kymo_agent PRIVATE KYMO_IN_AGENT KYMO_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")
set(kymo_agent_map ${PROJECT_SOURCE_DIR}/src/agent/${kymo_architecture}.map)
if(NOT EXISTS ${kymo_agent_map})
    set(kymo_agent_map ${PROJECT_SOURCE_DIR}/src/agent/exports.map)
endif()
target_link_options(kymo_agent PRIVATE -Wl,--version-script=${kymo_agent_map})
set_target_properties(kymo_agent PROPERTIES LINK_DEPENDS ${kymo_agent_map})

add_executable(kymo_witness src/witness/main.c)
set_target_properties(kymo_witness PROPERTIES OUTPUT_NAME signal-witness LINK_OPTIONS ""
                      COMPILE_OPTIONS "${kymo_agent_options}"
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/agent)
target_include_directories(kymo_witness PRIVATE src)
set_property(DIRECTORY APPEND PROPERTY KYMO_AGENTS kymo_witness)

# The command finds them from where it is itself, so that a prefix can be moved.
file(RELATIVE_PATH kymo_agent_path ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/kymo)
set_property(SOURCE src/host/run/preload.c APPEND PROPERTY
             COMPILE_DEFINITIONS KYMO_AGENT_PATH="${kymo_agent_path}")
