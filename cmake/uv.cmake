# libkymo-uv, shared and static, where there is a libuv.

# Not by pkg-config, which would offer a cross build the host's libuv.
find_path(KYMO_UV_INCLUDE_DIR uv.h)
find_library(KYMO_UV_LIBRARY uv)
if(NOT KYMO_UV_INCLUDE_DIR OR NOT KYMO_UV_LIBRARY)
    message(STATUS "libuv was not found, so libkymo-uv is left out")
    return()
endif()

file(GLOB kymo_uv_sources CONFIGURE_DEPENDS src/adapters/uv/*.c)

add_library(kymo_uv SHARED ${kymo_uv_sources})
target_link_libraries(kymo_uv PUBLIC kymo)
target_link_options(kymo_uv PRIVATE -Wl,-z,now -Wl,-z,nodelete)
set_target_properties(kymo_uv PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)

add_library(kymo_uv_static STATIC ${kymo_uv_sources})
target_link_libraries(kymo_uv_static PUBLIC kymo_static)

foreach(library kymo_uv kymo_uv_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME kymo-uv COMPILE_OPTIONS "${kymo_options}"
                          POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_include_directories(${library} SYSTEM PUBLIC ${KYMO_UV_INCLUDE_DIR})
    target_link_libraries(${library} PUBLIC ${KYMO_UV_LIBRARY} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

install(TARGETS kymo_uv kymo_uv_static)
kymo_install_pkg_config(kymo-uv)
