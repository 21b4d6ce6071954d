# What is installed, and where.

include(CMakePackageConfigHelpers)
set(kymo_generated ${PROJECT_BINARY_DIR}/generated)
write_basic_package_version_file(${kymo_generated}/kymo-config-version.cmake VERSION ${kymo_version}
                                 COMPATIBILITY SameMajorVersion)
string(COMPARE NOTEQUAL "${kymo_uring}" "" kymo_has_uring)
configure_file(packaging/kymo-config.cmake.in ${kymo_generated}/kymo-config.cmake @ONLY)

# The Debian package is a second layout of the same build. ARGN is for each install().
function(kymo_install_libraries layout lib include)
    get_property(libraries DIRECTORY PROPERTY KYMO_LIBRARIES)
    foreach(library IN LISTS libraries)
        install(TARGETS ${library} ${library}_static EXPORT ${layout}
                LIBRARY DESTINATION ${lib} ${ARGN} ARCHIVE DESTINATION ${lib} ${ARGN}
                INCLUDES DESTINATION ${include})
        string(REPLACE _ - name ${library})
        install(CODE "
            include([[${PROJECT_SOURCE_DIR}/cmake/install_pkg_config.cmake]])
            kymo_install_pkg_config(${name} ${kymo_version} [[${lib}]] [[${include}]]
                [[${kymo_part_flags}]] [[${kymo_uring_flag}]] [[${PROJECT_BINARY_DIR}]])" ${ARGN})
    endforeach()

    file(GLOB headers CONFIGURE_DEPENDS include/kymo/*.h)
    if(NOT TARGET kymo_fiber)
        list(FILTER headers EXCLUDE REGEX "/(fiber[a-z_]*|snapshot)\\.h$")
    endif()
    if(NOT TARGET kymo_uv)
        list(FILTER headers EXCLUDE REGEX "/uv\\.h$")
    endif()
    install(FILES ${headers} DESTINATION ${include}/kymo ${ARGN})

    install(EXPORT ${layout} NAMESPACE kymo:: FILE kymo-targets.cmake DESTINATION ${lib}/cmake/kymo ${ARGN})
    install(FILES ${kymo_generated}/kymo-config.cmake ${kymo_generated}/kymo-config-version.cmake
            DESTINATION ${lib}/cmake/kymo ${ARGN})
endfunction()

function(kymo_install_command bin agent data)
    get_property(agents DIRECTORY PROPERTY KYMO_AGENTS)
    install(TARGETS kymo_command DESTINATION ${bin} ${ARGN})
    install(TARGETS ${agents} DESTINATION ${agent} ${ARGN})
    install(FILES ${kymo_agent_link} DESTINATION ${agent} ${ARGN})
    install(FILES examples/alerts.yml DESTINATION ${data}/kymo ${ARGN})
    install(FILES packaging/completion.bash RENAME kymo
            DESTINATION ${data}/bash-completion/completions ${ARGN})
    install(FILES packaging/completion.fish RENAME kymo.fish
            DESTINATION ${data}/fish/vendor_completions.d ${ARGN})
endfunction()

kymo_install_libraries(kymo ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_INCLUDEDIR})
if(KYMO_COMMAND)
    kymo_install_command(${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR}/kymo ${CMAKE_INSTALL_DATADIR})
    install(FILES packaging/completion.zsh RENAME _kymo
            DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()
if(TARGET kymo_manual)
    install(FILES ${kymo_manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
