# The kymo command, and the host code that it is made of.

find_package(PkgConfig REQUIRED)
pkg_check_modules(kymo_host_libraries REQUIRED IMPORTED_TARGET zlib libdw libelf json-c inih)
pkg_check_modules(kymo_curses REQUIRED IMPORTED_TARGET ncursesw)

find_library(KYMO_IBERTY iberty REQUIRED)
find_path(KYMO_ZYDIS_INCLUDE Zydis/Zydis.h REQUIRED)
find_path(KYMO_CAPSTONE_INCLUDE capstone/capstone.h REQUIRED)
find_path(KYMO_IBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty REQUIRED)
find_library(KYMO_NANOPB protobuf-nanopb REQUIRED)
find_path(KYMO_NANOPB_INCLUDE pb_encode.h PATH_SUFFIXES nanopb REQUIRED)

file(GLOB_RECURSE kymo_host_sources CONFIGURE_DEPENDS src/host/*.c)
file(GLOB kymo_format_sources CONFIGURE_DEPENDS src/format/*.c)
add_library(kymo_host STATIC ${kymo_host_sources} ${kymo_format_sources})
target_include_directories(kymo_host PUBLIC include src)
target_link_libraries(kymo_host PUBLIC PkgConfig::kymo_host_libraries Threads::Threads ${CMAKE_DL_LIBS}
                      ${KYMO_NANOPB} ${KYMO_IBERTY})
target_include_directories(kymo_host SYSTEM PRIVATE ${KYMO_NANOPB_INCLUDE} ${KYMO_ZYDIS_INCLUDE}
                           ${KYMO_CAPSTONE_INCLUDE} ${KYMO_IBERTY_INCLUDE})

# The command loads these libraries on demand, by soname. The folder is added if the loader would not look there.
set(kymo_loaded_sonames "")
set(kymo_soname_macros "")
foreach(name microhttpd archive Zydis capstone)
    string(TOUPPER ${name} upper)
    pkg_check_modules(kymo_${name} QUIET lib${name})
    target_include_directories(kymo_host SYSTEM PRIVATE ${kymo_${name}_INCLUDE_DIRS})
    find_library(KYMO_${upper} lib${name}.so HINTS ${kymo_${name}_LIBRARY_DIRS} REQUIRED)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${KYMO_${upper}} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
    if(NOT headers MATCHES "SONAME +([^ \n]+)")
        message(FATAL_ERROR "${KYMO_${upper}} has no soname")
    endif()
    set(soname ${CMAKE_MATCH_1})
    list(APPEND kymo_loaded_sonames ${soname})
    cmake_path(GET KYMO_${upper} PARENT_PATH folder)
    if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        set(soname ${folder}/${soname})
    endif()
    string(APPEND kymo_soname_macros "#define KYMO_SONAME_${upper} \"${soname}\"\n")
endforeach()
file(CONFIGURE OUTPUT generated/sonames.h CONTENT "${kymo_soname_macros}")

set(kymo_page_folder ${PROJECT_SOURCE_DIR}/src/host/export/html/page)
set(kymo_page ${CMAKE_CURRENT_BINARY_DIR}/generated/page.inc)
file(GLOB kymo_page_sources CONFIGURE_DEPENDS ${kymo_page_folder}/*)
add_custom_command(OUTPUT ${kymo_page} DEPENDS ${kymo_page_sources} cmake/page.cmake
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${kymo_page_folder} -DOUTPUT=${kymo_page}
                           -P ${PROJECT_SOURCE_DIR}/cmake/page.cmake)
target_sources(kymo_host PRIVATE ${kymo_page})

# The names of system calls, from the headers of the kernel that the command is for.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE kymo_macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" kymo_calls "${kymo_macros}")
list(TRANSFORM kymo_calls REPLACE "#define SYS_(.*)" "SYSTEM_CALL(\\1)")
list(JOIN kymo_calls "\n" kymo_calls)
file(CONFIGURE OUTPUT generated/system_calls.def CONTENT "${kymo_calls}\n")
target_include_directories(kymo_host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB kymo_cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER kymo_cli_sources EXCLUDE REGEX "/main.c$")
# It runs before a sanitizer has started, and cannot pass calls on to one that clang links in.
set_source_files_properties(src/cli/strict_heap.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
if(KYMO_SANITIZE AND CMAKE_C_COMPILER_ID MATCHES Clang)
    list(FILTER kymo_cli_sources EXCLUDE REGEX "/strict_heap.c$")
endif()
add_library(kymo_cli OBJECT ${kymo_cli_sources})
target_compile_definitions(kymo_cli PUBLIC KYMO_VERSION="${kymo_version}")
target_link_libraries(kymo_cli PUBLIC kymo_host PkgConfig::kymo_curses)

add_executable(kymo_command src/cli/main.c)
set_target_properties(kymo_command PROPERTIES OUTPUT_NAME kymo)
target_link_libraries(kymo_command PRIVATE kymo_cli)
if(KYMO_SANITIZE)
    # Relocating a sanitizer's tables would take a quarter of each short run.
    target_link_options(kymo_command PRIVATE -no-pie)
endif()

# The man page is written from the command's own tables, by a program that must run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    set(kymo_manual ${PROJECT_BINARY_DIR}/kymo.1)
    add_executable(kymo_write_manual packaging/write_manual.c)
    target_link_libraries(kymo_write_manual PRIVATE kymo_cli)
    add_custom_command(OUTPUT ${kymo_manual} DEPENDS kymo_write_manual packaging/kymo.1.in
                       COMMAND kymo_write_manual ${PROJECT_SOURCE_DIR}/packaging/kymo.1.in ${kymo_manual})
    add_custom_target(kymo_manual ALL DEPENDS ${kymo_manual})
endif()
