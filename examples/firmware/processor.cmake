# The compiler, the board and the example for -DPROCESSOR=... Include this before project().

set(PROCESSOR cortex-m3 CACHE STRING "cortex-m3, cortex-m0, rv32 or rv64")
if(PROCESSOR MATCHES "^cortex-m[03]$")
    set(CMAKE_C_COMPILER arm-none-eabi-gcc)
    set(processor_flags -mcpu=${PROCESSOR} -mthumb)
    set(board mps2)
    set(example cortex-m)
elseif(PROCESSOR MATCHES "^rv(32|64)$")
    set(CMAKE_C_COMPILER riscv64-unknown-elf-gcc)
    string(REGEX REPLACE "rv32" "ilp32" abi ${PROCESSOR})
    string(REGEX REPLACE "rv64" "lp64" abi ${abi})
    # In the older specification the base set has the CSR instructions, so a libgcc matches.
    set(processor_flags -march=${PROCESSOR}imac -mabi=${abi} -misa-spec=2.2 -mcmodel=medany)
    set(board virt)
    set(example riscv)
else()
    message(FATAL_ERROR "PROCESSOR must be cortex-m3, cortex-m0, rv32 or rv64")
endif()

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
