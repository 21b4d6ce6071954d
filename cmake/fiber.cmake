# libkymo-fiber, shared and static.

find_path(KYMO_URING_INCLUDE_DIR liburing.h)
find_library(KYMO_URING_LIBRARY uring)
string(REGEX REPLACE "^AMD64$" x86_64 kymo_processor "${CMAKE_SYSTEM_PROCESSOR}")
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/fiber/${kymo_processor}/switch.S)
    message(STATUS "libkymo-fiber needs x86-64 or AArch64, so it is left out")
    return()
endif()

enable_language(ASM)
file(GLOB kymo_fiber_sources CONFIGURE_DEPENDS src/fiber/*.c)
if(KYMO_URING_INCLUDE_DIR AND KYMO_URING_LIBRARY)
    set(kymo_uring_headers ${KYMO_URING_INCLUDE_DIR})
    set(kymo_uring ${KYMO_URING_LIBRARY})
    set(kymo_uring_flag " -luring")
else()
    message(WARNING "liburing was not found, so fibers' file operations will use worker threads")
    list(TRANSFORM kymo_fiber_sources REPLACE "/file_ring.c$" "/without_uring/file_ring.c")
endif()

add_library(kymo_fiber_objects OBJECT ${kymo_fiber_sources} src/fiber/${kymo_processor}/switch.S)
target_include_directories(kymo_fiber_objects PRIVATE include src src/port/linux/${kymo_architecture})
target_include_directories(kymo_fiber_objects SYSTEM PRIVATE ${kymo_uring_headers})
target_compile_definitions(kymo_fiber_objects PRIVATE ${kymo_parts_left_out})
set_target_properties(kymo_fiber_objects PROPERTIES COMPILE_OPTIONS "${kymo_options}"
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# Calls into libkymo are on the hot path.
target_compile_options(kymo_fiber_objects PRIVATE $<$<COMPILE_LANGUAGE:C>:-fno-plt>)

add_library(kymo_fiber SHARED $<TARGET_OBJECTS:kymo_fiber_objects>)
target_link_libraries(kymo_fiber PUBLIC kymo)
target_link_options(kymo_fiber PRIVATE -Wl,-z,now -Wl,-z,nodelete)
set_target_properties(kymo_fiber PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)

add_library(kymo_fiber_static STATIC $<TARGET_OBJECTS:kymo_fiber_objects>)
target_link_libraries(kymo_fiber_static PUBLIC kymo_static)

foreach(library kymo_fiber kymo_fiber_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME kymo-fiber)
    target_link_libraries(${library} PRIVATE ${kymo_uring} Threads::Threads)
endforeach()

install(TARGETS kymo_fiber kymo_fiber_static)
kymo_install_pkg_config(kymo-fiber)
