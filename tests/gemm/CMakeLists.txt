# One conformance suite for every device, through the public API alone.
tilework_test(gemm_tests ON_GPUS
    SOURCES
        arguments.cpp estimate.cpp formulas.cpp product.cpp recipe.cpp reference.cpp
        arithmetic_test.cpp batches_test.cpp checks_test.cpp epilogues_test.cpp fragments_test.cpp groups_test.cpp
        kernels_test.cpp known_faults_test.cpp layouts_test.cpp plans_test.cpp sinks_test.cpp stream_k_test.cpp
        streams_test.cpp types_test.cpp
    LIBRARIES test_support)
