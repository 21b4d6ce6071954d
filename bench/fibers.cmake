# The programs of fibers.py.

enable_language(CXX)
find_library(KYMO_BOOST_FIBER_ARCHIVE libboost_fiber.a REQUIRED)
find_library(KYMO_BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)

add_library(fiber_sides OBJECT kymo_side.c boost_peer.cpp state_threads_peer.c switch_floor.c)
kymo_add_stack_switch(fiber_sides)
target_include_directories(fiber_sides PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# Some of the project's warnings exist only for C.
get_target_property(options fiber_sides COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "-prototypes$")
set_target_properties(fiber_sides PROPERTIES COMPILE_OPTIONS "${options}")

# These have the real scheduler with the floor's hooks, which the linker finds first.
kymo_add_hook_floor(shared_fiber_hooks SHARED fiber_hook_floor.c)
kymo_add_hook_floor(static_fiber_hooks OBJECT fiber_hook_floor.c)
foreach(linking shared static)
    add_executable(fiber_floor_${linking} fiber_cost.c)
    target_link_options(fiber_floor_${linking} PRIVATE -Wl,--no-as-needed,--allow-multiple-definition)
    target_link_libraries(fiber_floor_${linking} PRIVATE ${linking}_fiber_hooks)
endforeach()

# Boost.Fiber is much faster from an archive, so the sides are compared in both forms.
add_executable(fiber_cost_shared fiber_cost.c)
foreach(program fiber_cost_shared fiber_floor_shared)
    target_link_libraries(${program} PRIVATE fiber_sides kymo_fiber boost_fiber boost_context st)
endforeach()
add_executable(fiber_cost_static fiber_cost.c)
add_executable(fiber_crowd fiber_crowd.c)
add_executable(fiber_parallel fiber_parallel.c)
foreach(program fiber_cost_static fiber_floor_static fiber_crowd fiber_parallel)
    target_link_libraries(${program} PRIVATE fiber_sides kymo_fiber_static
                          ${KYMO_BOOST_FIBER_ARCHIVE} ${KYMO_BOOST_CONTEXT_ARCHIVE} st)
endforeach()

foreach(program make_recording parked_fibers snapshot_drag)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE kymo_fiber)
endforeach()
