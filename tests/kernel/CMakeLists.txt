# The kernel headers: their arithmetic on the host, and what the real compilers make of them.
tilework_test(kernel_tests
    SOURCES compile_test.cpp conv_compile_test.cpp custom_kernel_test.cpp layout_test.cpp portable_test.cpp
        schedule_test.cpp
    LIBRARIES tilework_internal)
target_compile_definitions(kernel_tests PRIVATE CUSTOM_KERNEL="${CMAKE_CURRENT_SOURCE_DIR}/custom_kernel.cu")

find_program(TILEWORK_NVCC nvcc)
foreach(source attention_kernels conv_kernels custom_kernel distance_kernels library_kernels row_kernels)
    if(TILEWORK_NVCC)
        add_test(NAME full_Nvcc.Builds/${source} COMMAND ${TILEWORK_NVCC} -std=c++20 --Werror all-warnings
            -gencode=arch=compute_90a,code=sm_90a -I${PROJECT_SOURCE_DIR}/include
            -cubin ${CMAKE_CURRENT_SOURCE_DIR}/${source}.cu -o ${source}.cubin)
    else()
        add_test(NAME full_Nvcc.Builds/${source} COMMAND ${CMAKE_COMMAND} -E echo "skipped: nvcc was not found")
        set_tests_properties(full_Nvcc.Builds/${source} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
    endif()
endforeach()

# ptxas differs between releases in what it serialises, so the oldest that the target table allows is tried too.
file(GLOB oldest_nvrtc ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12)
add_test(NAME OldestNvrtc.CompilesCleanly COMMAND kernel_tests --gtest_filter=*/plain:*/layer:*/split:*/weights)
add_test(NAME full_OldestNvrtc.CompilesAttentionCleanly
    COMMAND disassembly_tests --gtest_filter=*Attention.Uses*/sm_90a:*Attention.Raises*/sm_90a)
set_tests_properties(OldestNvrtc.CompilesCleanly full_OldestNvrtc.CompilesAttentionCleanly PROPERTIES
    ENVIRONMENT "TILEWORK_NVRTC=$<IF:$<BOOL:${oldest_nvrtc}>,${oldest_nvrtc},libnvrtc.so.12>;TILEWORK_FULL_TESTS=0"
    SKIP_REGULAR_EXPRESSION "${all_skipped}" FAIL_REGULAR_EXPRESSION " 0 tests from 0 test suites ran")
