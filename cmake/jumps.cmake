# Intel's processors from Skylake to Cascade Lake decode a jump slowly where it meets a 32-byte
# boundary, which costs the hooks up to a sixth of their time. The assembler can pad that away.

# Link-time optimisation wants the same assembler flags in all of a program, which may not be ours.
string(TOUPPER "${CMAKE_BUILD_TYPE}" kymo_build_type)
get_directory_property(kymo_given_options COMPILE_OPTIONS)
if(CMAKE_CONFIGURATION_TYPES OR CMAKE_INTERPROCEDURAL_OPTIMIZATION
   OR CMAKE_INTERPROCEDURAL_OPTIMIZATION_${kymo_build_type}
   OR "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${kymo_build_type}} ${kymo_given_options}" MATCHES -flto)
    return()
endif()

set(kymo_jump_flag -mbranches-within-32B-boundaries)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    string(PREPEND kymo_jump_flag -Wa,)
endif()
# Unlike check_c_compiler_flag, this leaves nothing in the cache of a project that takes kymo in.
separate_arguments(kymo_compiler_words UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${kymo_compiler_words} -Werror ${kymo_jump_flag} -c -x c /dev/null
                        -o ${PROJECT_BINARY_DIR}/CMakeFiles/jumps.o
                RESULT_VARIABLE kymo_jump_status OUTPUT_QUIET ERROR_QUIET)
file(REMOVE ${PROJECT_BINARY_DIR}/CMakeFiles/jumps.o)
if(kymo_jump_status EQUAL 0 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    add_compile_options(${kymo_jump_flag})
endif()
