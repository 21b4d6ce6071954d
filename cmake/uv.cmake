# libkymo-uv, shared and static, where there is a libuv.

# Not by pkg-config, which would offer a cross build the host's libuv.
find_path(KYMO_UV_INCLUDE_DIR uv.h ${kymo_no_cache})
find_library(KYMO_UV_LIBRARY uv ${kymo_no_cache})
if(NOT KYMO_UV_INCLUDE_DIR OR NOT KYMO_UV_LIBRARY)
    kymo_tell(STATUS "libuv was not found, so libkymo-uv is left out")
    return()
endif()

file(GLOB kymo_uv_sources CONFIGURE_DEPENDS src/adapters/uv/*.c)
add_library(kymo_uv_objects OBJECT EXCLUDE_FROM_ALL ${kymo_uv_sources})
target_include_directories(kymo_uv_objects PRIVATE include)
target_include_directories(kymo_uv_objects SYSTEM PRIVATE ${KYMO_UV_INCLUDE_DIR})
target_compile_definitions(kymo_uv_objects PRIVATE ${kymo_parts_left_out})
set_target_properties(kymo_uv_objects PROPERTIES COMPILE_OPTIONS "${kymo_options}"
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

kymo_add_libraries(kymo_uv uv kymo_uv_objects)
target_link_libraries(kymo_uv PUBLIC kymo)
target_link_libraries(kymo_uv_static PUBLIC kymo_static)

# Once installed, kymo-config.cmake looks for libuv where it is used.
foreach(library kymo_uv kymo_uv_static)
    target_include_directories(${library} SYSTEM INTERFACE $<BUILD_INTERFACE:${KYMO_UV_INCLUDE_DIR}>)
    target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:${KYMO_UV_LIBRARY}>
                          PRIVATE ${CMAKE_DL_LIBS})
endforeach()
