# libkymo, shared and static. It needs only libc.

file(GLOB kymo_portable_sources CONFIGURE_DEPENDS src/format/*.c src/core/*.c)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(kymo_architecture x86_64)
else()
    set(kymo_architecture generic)
endif()
file(GLOB kymo_port_sources CONFIGURE_DEPENDS
     src/port/linux/*.c src/port/linux/${kymo_architecture}/*.c)

find_package(Threads REQUIRED)

add_library(kymo_objects OBJECT ${kymo_portable_sources} ${kymo_port_sources})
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
foreach(part EVENTS ACCOUNTING NESTING HOOK_SYMBOLS TRACER_NAMES SELF)
    if(NOT KYMO_WITH_${part})
        list(APPEND kymo_parts_left_out KYMO_WITH_${part}=0)
        string(APPEND kymo_part_flags " -DKYMO_WITH_${part}=0")
    endif()
endforeach()
target_compile_definitions(kymo_objects PRIVATE ${kymo_parts_left_out})

add_library(kymo SHARED $<TARGET_OBJECTS:kymo_objects>)
set_target_properties(kymo PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# Bound at load, since the lazy binder is too much for a signal handler's small stack.
target_link_options(kymo PRIVATE -Wl,-z,now -Wl,-z,nodelete)
# The same for the archive, in a program that binds lazily.
target_compile_options(kymo_objects PRIVATE -fno-plt)

add_library(kymo_static STATIC $<TARGET_OBJECTS:kymo_objects>)
set_target_properties(kymo_static PROPERTIES OUTPUT_NAME kymo)

foreach(library kymo kymo_static)
    target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${library} INTERFACE ${kymo_parts_left_out})
    target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()

install(TARGETS kymo kymo_static)
install(DIRECTORY include/kymo TYPE INCLUDE)

# The prefix is known only when installing. Outside the system's folders, a program would not find
# the library when it runs, so there the flags add a run path.
function(kymo_install_pkg_config name)
    install(CODE "
        set(prefix \"\${CMAKE_INSTALL_PREFIX}\")
        set(libdir \"${CMAKE_INSTALL_LIBDIR}\")
        set(includedir \"${CMAKE_INSTALL_INCLUDEDIR}\")
        get_filename_component(prefix \"\${prefix}\" ABSOLUTE)
        foreach(folder libdir includedir)
            if(NOT IS_ABSOLUTE \"\${\${folder}}\")
                set(\${folder} \"\\\${prefix}/\${\${folder}}\")
            endif()
        endforeach()
        if(NOT prefix STREQUAL \"/usr\")
            set(run_path \" -Wl,-rpath,\\\${libdir}\")
        endif()
        set(part_flags \"${kymo_part_flags}\")
        set(uring_flag \"${kymo_uring_flag}\")
        set(version \"${PROJECT_VERSION}\")
        # A folder for each prefix, since two installs may run at once.
        string(MD5 key \"\${prefix}\")
        set(made \"${PROJECT_BINARY_DIR}/pkgconfig/\${key}/${name}.pc\")
        configure_file(\"${PROJECT_SOURCE_DIR}/cmake/${name}.pc.in\" \"\${made}\" @ONLY)
        string(REPLACE \"\\\${prefix}\" \"\${prefix}\" folder \"\${libdir}/pkgconfig\")
        file(INSTALL \"\${made}\" DESTINATION \"\${folder}\")
    ")
endfunction()
kymo_install_pkg_config(kymo)
