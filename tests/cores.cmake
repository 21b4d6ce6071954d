# The programs of test_cores.py.

add_executable(imaged programs/imaged.c)
target_link_libraries(imaged PRIVATE simulated_core)

add_executable(core_death programs/core_death.c)
target_link_libraries(core_death PRIVATE kymo_host)

add_executable(dying programs/dying.c)
target_link_libraries(dying PRIVATE Threads::Threads)
if(KYMO_SANITIZE)
    # A sanitizer takes the fatal signals, and its shadow memory would make a core of terabytes.
    target_sources(dying PRIVATE ${kymo_portable_sources} ${kymo_port_sources})
    target_compile_definitions(dying PRIVATE $<TARGET_PROPERTY:kymo_objects,COMPILE_DEFINITIONS>)
    target_include_directories(dying PRIVATE $<TARGET_PROPERTY:kymo_objects,INCLUDE_DIRECTORIES>)
    target_compile_options(dying PRIVATE -fno-sanitize=all)
    target_link_options(dying PRIVATE -fno-sanitize=all)
else()
    target_link_libraries(dying PRIVATE kymo)
endif()
