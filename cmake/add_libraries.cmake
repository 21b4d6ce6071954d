# kymo_add_libraries(TARGET NAME OBJECTS) adds the shared library TARGET and the archive
# TARGET_static. Other projects know them as kymo::NAME and kymo::NAME_static.

function(kymo_add_libraries target name objects)
    string(REPLACE _ - file ${target})
    if(kymo_is_top_level OR KYMO_INSTALL)
        set(only_if_linked "")
    else()
        set(only_if_linked EXCLUDE_FROM_ALL)
    endif()

    add_library(${target} SHARED ${only_if_linked} $<TARGET_OBJECTS:${objects}>)
    add_library(${target}_static STATIC ${only_if_linked} $<TARGET_OBJECTS:${objects}>)
    foreach(kind "" _static)
        add_library(kymo::${name}${kind} ALIAS ${target}${kind})
        set_target_properties(${target}${kind} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${name}${kind})
        target_link_libraries(${target}${kind} PRIVATE -pthread)
    endforeach()
    set_property(DIRECTORY APPEND PROPERTY KYMO_LIBRARIES ${target})

    set(map ${PROJECT_BINARY_DIR}/generated/${file}.map)
    configure_file(abi/${file}.map ${map} @ONLY)
    set_target_properties(${target} PROPERTIES VERSION ${kymo_version} SOVERSION ${kymo_major_version}
                          LINK_DEPENDS ${map})
    # Bound at load, since the lazy binder is too much for a signal handler's small stack.
    target_link_options(${target} PRIVATE -Wl,-z,now -Wl,-z,nodelete -Wl,--version-script=${map})
    if(NOT target STREQUAL kymo)
        set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
    endif()

    # The map names the calls of parts that are left out too, which a newer lld refuses by default.
    if(kymo_parts_left_out)
        execute_process(COMMAND ${CMAKE_C_COMPILER} -Wl,--help OUTPUT_VARIABLE help ERROR_QUIET)
        if(help MATCHES "--(\\[no-\\])?undefined-version")
            target_link_options(${target} PRIVATE -Wl,--undefined-version)
        endif()
    endif()
endfunction()
