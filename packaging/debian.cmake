# The Debian package: the ordinary build, laid out as Debian wants it.

set(kymo_debian COMPONENT debian EXCLUDE_FROM_ALL)
cmake_path(SET kymo_debian_agent NORMALIZE bin/${kymo_agent_path})

kymo_install_libraries(kymo_debian lib/${CMAKE_LIBRARY_ARCHITECTURE} include ${kymo_debian})
kymo_install_command(bin ${kymo_debian_agent} share ${kymo_debian})
install(FILES packaging/completion.zsh RENAME _kymo
        DESTINATION share/zsh/vendor-completions ${kymo_debian})
file(READ LICENSE kymo_licence)
file(CONFIGURE OUTPUT generated/debian/copyright CONTENT
     "${kymo_licence}\nThe kymo command is linked statically with nanopb, which is under the zlib licence, and with
libiberty, which is under the GNU LGPL (see /usr/share/common-licenses/LGPL).\n")
install(FILES README.md CHANGELOG.md ${kymo_generated}/debian/copyright DESTINATION share/doc/kymo ${kymo_debian})
string(TIMESTAMP kymo_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "kymo <kymo@kymo.invalid>" CACHE STRING "The Debian package's Maintainer field")
file(CONFIGURE OUTPUT generated/debian/changelog CONTENT "kymo (${kymo_version}) unstable; urgency=medium\n
  * CHANGELOG.md lists the changes.\n\n -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${kymo_date}\n")
install(FILES ${kymo_generated}/debian/changelog DESTINATION share/doc/kymo ${kymo_debian})
install(CODE [[
    execute_process(COMMAND gzip -9nf "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/doc/kymo/changelog"
                    COMMAND_ERROR_IS_FATAL ANY)]] ${kymo_debian})
install(DIRECTORY docs DESTINATION share/doc/kymo ${kymo_debian})
if(TARGET kymo_manual)
    install(FILES ${kymo_manual} DESTINATION share/man/man1 ${kymo_debian})
    install(CODE [[
        execute_process(COMMAND gzip -9nf "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/man/man1/kymo.1"
                        COMMAND_ERROR_IS_FATAL ANY)]] ${kymo_debian})
endif()

# What packages that link kymo are to depend on.
get_property(kymo_shlibs DIRECTORY PROPERTY KYMO_LIBRARIES)
list(TRANSFORM kymo_shlibs REPLACE _ -)
list(TRANSFORM kymo_shlibs REPLACE "(.+)" "lib\\1 ${kymo_major_version} kymo (>= ${kymo_version})\n")
list(JOIN kymo_shlibs "" kymo_shlibs)
file(CONFIGURE OUTPUT generated/debian/shlibs CONTENT "${kymo_shlibs}")

# Without scripts of ours, CPack adds some that call ldconfig, where Debian wants the trigger.
file(CONFIGURE OUTPUT generated/debian/triggers CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT generated/debian/postinst CONTENT "#!/bin/sh\nset -e\n")
file(CONFIGURE OUTPUT generated/debian/postrm CONTENT "#!/bin/sh\nset -e\n")
set(kymo_control_files shlibs triggers postinst postrm)
list(TRANSFORM kymo_control_files PREPEND ${kymo_generated}/debian/)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};kymo;debian;/")
# For Makefiles CPack would run the build again, which `make package` has just done.
set(CPACK_CMAKE_GENERATOR Ninja)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_VENDOR kymo)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "flight recorder and task profiler")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "kymo says which task held up an event loop, and what happened just before a
program died. This package has the command, the libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "pkgconf, libuv1-dev, liburing-dev, babeltrace2")
# dpkg-shlibdeps does not see the libraries that the command loads on demand.
list(TRANSFORM kymo_loaded_sonames REPLACE "[.]so[.]" "" OUTPUT_VARIABLE kymo_loaded_packages)
list(TRANSFORM kymo_loaded_packages TOLOWER)
list(JOIN kymo_loaded_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/agent)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${kymo_control_files})
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
