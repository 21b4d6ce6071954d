# The libraries that kymo run preloads.

# They go into programs that have no sanitizer's runtime, which only UBSan can do without.
set(kymo_agent_options ${kymo_options})
list(FILTER kymo_agent_options EXCLUDE REGEX "^-fsanitize=")
if(KYMO_SANITIZE MATCHES undefined)
    list(APPEND kymo_agent_options -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

set(kymo_agent_includes include src src/port/linux src/port/linux/${kymo_architecture})

function(kymo_add_agent_library target name)
    add_library(${target} SHARED ${ARGN})
    target_include_directories(${target} PRIVATE ${kymo_agent_includes})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
                          COMPILE_OPTIONS "${kymo_agent_options};-fno-plt"
                          LINK_OPTIONS "-Wl,-z,now;-Wl,-z,nodelete"
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/agent
                          SKIP_BUILD_RPATH ON)
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_property(DIRECTORY APPEND PROPERTY KYMO_AGENTS ${target})
endfunction()

file(GLOB kymo_agent_sources CONFIGURE_DEPENDS src/agent/*.c)
if(KYMO_SANITIZE OR kymo_parts_left_out)
    add_library(kymo_agent_recorder OBJECT ${kymo_portable_sources} ${kymo_port_sources})
    target_include_directories(kymo_agent_recorder PRIVATE ${kymo_agent_includes})
    set_target_properties(kymo_agent_recorder PROPERTIES POSITION_INDEPENDENT_CODE ON
                          C_VISIBILITY_PRESET hidden COMPILE_OPTIONS "${kymo_agent_options};-fno-plt")
    list(APPEND kymo_agent_sources $<TARGET_OBJECTS:kymo_agent_recorder>)
else()
    list(APPEND kymo_agent_sources $<TARGET_OBJECTS:kymo_objects>)
endif()
kymo_add_agent_library(kymo_agent kymo-agent ${kymo_agent_sources})
target_link_options(kymo_agent PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/agent/exports.map
                    -Wl,--wrap=close,--wrap=sigaction)
set_target_properties(kymo_agent PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/agent/exports.map)

# The command finds them from where it is itself, so that a prefix can be moved.
file(RELATIVE_PATH kymo_agent_path ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/kymo)
set_property(SOURCE src/host/run/agent_files.c APPEND PROPERTY
             COMPILE_DEFINITIONS KYMO_AGENT_PATH="${kymo_agent_path}")
