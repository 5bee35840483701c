# The loops are compiled once, for any processor. The headers in micro/ are compiled once per instruction set.
tilework_unit(tilework_objects cpu FILES *.cpp gemm/*.cpp)
foreach(folder attention conv distance)
    tilework_unit(tilework_objects cpu_${folder} FILES ${folder}/*.cpp)
endforeach()

# add_instruction_set(NAME compiler-option...) builds micro/NAME.cpp.
function(add_instruction_set name)
    target_sources(tilework_objects PRIVATE micro/${name}.cpp)
    # Tiles only stay in registers in optimised code, so debug builds optimise these files too. Without errno
    # and traps to preserve, the epilogue's functions vectorise.
    set_property(SOURCE micro/${name}.cpp TARGET_DIRECTORY tilework_objects
        PROPERTY COMPILE_OPTIONS -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math ${ARGN})
    set_property(SOURCE micro/${name}.cpp TARGET_DIRECTORY tilework_objects PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

add_instruction_set(portable)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TILEWORK_X86_64)
check_cxx_symbol_exists(__aarch64__ "" TILEWORK_AARCH64)
if(TILEWORK_X86_64)
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
    add_instruction_set(avx2 ${avx2})
    add_instruction_set(avx_vnni ${avx2} -mavxvnni)
    add_instruction_set(avx512 ${avx512})
    add_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
    add_instruction_set(avx512_bf16 ${avx512} -mavx512bf16)
    add_instruction_set(amx ${avx512} -mamx-tile -mamx-int8 -mamx-bf16 -mprfchw)
elseif(TILEWORK_AARCH64)
    add_instruction_set(neon)
    add_instruction_set(neon_dot -march=armv8.2-a+dotprod)
endif()
