# What the real compilers make of the kernels, for every target of the table.
tilework_test(disassembly_tests
    SOURCES attention_test.cpp convolutions_test.cpp distances_test.cpp inner_loop_test.cpp instructions_test.cpp
        listing.cpp rows_test.cpp types_test.cpp
    LIBRARIES tilework_internal hip_test_support)

file(GLOB nvidia_tools ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/bin)
target_compile_definitions(disassembly_tests PRIVATE NVIDIA_TOOLS="${nvidia_tools}")
