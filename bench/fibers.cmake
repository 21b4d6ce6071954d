# The programs of fibers.py.

enable_language(CXX)
find_library(KYMO_BOOST_FIBER_ARCHIVE libboost_fiber.a REQUIRED)
find_library(KYMO_BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)

add_library(fiber_sides OBJECT kymo_side.c boost_peer.cpp state_threads_peer.c)
target_include_directories(fiber_sides PRIVATE ${PROJECT_SOURCE_DIR}/include)
# Some of the project's warnings exist only for C.
get_target_property(options fiber_sides COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "-prototypes$")
set_target_properties(fiber_sides PROPERTIES COMPILE_OPTIONS "${options}")

# Boost.Fiber is much faster from an archive, so the sides are compared in both forms.
add_executable(fiber_cost_shared fiber_cost.c)
target_link_libraries(fiber_cost_shared PRIVATE fiber_sides kymo_fiber boost_fiber boost_context st)
add_executable(fiber_cost_static fiber_cost.c)
add_executable(fiber_crowd fiber_crowd.c)
add_executable(fiber_parallel fiber_parallel.c)
foreach(program fiber_cost_static fiber_crowd fiber_parallel)
    target_link_libraries(${program} PRIVATE fiber_sides kymo_fiber_static
                          ${KYMO_BOOST_FIBER_ARCHIVE} ${KYMO_BOOST_CONTEXT_ARCHIVE} st)
endforeach()

foreach(program make_recording parked_fibers snapshot_drag)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE kymo_fiber)
endforeach()
