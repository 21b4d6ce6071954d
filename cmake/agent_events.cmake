# The libraries of kymo run --events: one for each class, so that the others are not interposed.

function(kymo_add_event_library class)
    set(folder ${PROJECT_SOURCE_DIR}/src/agent/events)
    set(sources ${class} interpose ../next ${ARGN})
    list(TRANSFORM sources REPLACE "(.+)" "${folder}/\\1.c")
    set(map ${folder}/${kymo_architecture}_${class}.map)
    if(NOT EXISTS ${map})
        set(map ${folder}/exports.map)
    endif()

    kymo_add_agent_library(kymo_agent_${class} kymo-agent-${class} ${sources})
    # It does not name the agent as needed, since musl would not know the preloaded one by that name.
    add_dependencies(kymo_agent_${class} kymo_agent)
    target_link_options(kymo_agent_${class} PRIVATE -Wl,--version-script=${map})
    set_target_properties(kymo_agent_${class} PROPERTIES LINK_DEPENDS ${map})
endfunction()

kymo_add_event_library(locks conditions waiters lock_sums)
kymo_add_event_library(heap counts)
# AddressSanitizer follows frame pointers to find who called malloc.
target_compile_options(kymo_agent_heap PRIVATE -fno-omit-frame-pointer)
kymo_add_event_library(sockets counts descriptors)
kymo_add_event_library(threads counts)
