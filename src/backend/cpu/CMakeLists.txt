# The loops are compiled once, for any processor. The headers in micro/ are compiled once per instruction set.
target_sources(tilework_objects PRIVATE
    backend.cpp blocking.cpp cost.cpp epilogue.cpp factor.cpp gemm.cpp instruction_sets.cpp processor.cpp
    reductions.cpp run.cpp schedule.cpp scratch.cpp threads.cpp tile.cpp tiling.cpp variants.cpp)

# add_instruction_set(NAME compiler-option...) builds micro/NAME.cpp.
function(add_instruction_set name)
    target_sources(tilework_objects PRIVATE micro/${name}.cpp)
    # Tiles only stay in registers in optimised code, so debug builds optimise these files too. Without errno
    # and traps to preserve, the epilogue's functions vectorise.
    set_property(SOURCE micro/${name}.cpp TARGET_DIRECTORY tilework_objects
        PROPERTY COMPILE_OPTIONS -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math ${ARGN})
endfunction()

add_instruction_set(portable)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TILEWORK_X86_64)
if(TILEWORK_X86_64)
    add_instruction_set(avx2 -mavx2 -mfma -mf16c)
    add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()
