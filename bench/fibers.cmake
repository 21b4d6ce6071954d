# The programs of fibers.py.

enable_language(CXX)
find_library(KYMO_BOOST_FIBER_ARCHIVE libboost_fiber.a REQUIRED)
find_library(KYMO_BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)

add_library(fiber_sides OBJECT fiber_cost.c boost_peer.cpp state_threads_peer.c)
target_include_directories(fiber_sides PRIVATE ${PROJECT_SOURCE_DIR}/include)
# Some of the project's warnings exist only for C.
get_target_property(options fiber_sides COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "-prototypes$")
set_target_properties(fiber_sides PROPERTIES COMPILE_OPTIONS "${options}")

# Boost.Fiber is much faster from an archive, so the sides are compared in both forms.
add_executable(fiber_cost_shared)
target_link_libraries(fiber_cost_shared PRIVATE fiber_sides kymo_fiber boost_fiber boost_context st)
add_executable(fiber_cost_static)
target_link_libraries(fiber_cost_static PRIVATE fiber_sides kymo_fiber_static
                      ${KYMO_BOOST_FIBER_ARCHIVE} ${KYMO_BOOST_CONTEXT_ARCHIVE} st)

foreach(program make_recording parked_fibers snapshot_drag)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE kymo_fiber)
endforeach()
