# Runs while installing, since only then is the prefix known.

function(kymo_install_pkg_config name version libdir includedir part_flags uring_flag build)
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    get_filename_component(destination "${libdir}/pkgconfig" ABSOLUTE BASE_DIR "${prefix}")
    foreach(folder libdir includedir)
        if(NOT IS_ABSOLUTE "${${folder}}")
            set(${folder} "\${prefix}/${${folder}}")
        endif()
    endforeach()
    # Outside the system's folders, a program would not find the library when it runs.
    if(NOT prefix STREQUAL "/usr")
        set(run_path " -Wl,-rpath,\${libdir}")
    endif()
    foreach(folder prefix libdir includedir)
        string(REPLACE " " "\\ " ${folder} "${${folder}}")
    endforeach()

    # A folder for each destination, since two installs may run at once.
    string(MD5 key "$ENV{DESTDIR}${destination}")
    set(made "${build}/pkgconfig-${key}")
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../packaging/${name}.pc.in" "${made}/${name}.pc"
                   @ONLY)
    file(INSTALL "${made}/${name}.pc" DESTINATION "${destination}")
    file(REMOVE_RECURSE "${made}")
    set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
