tilework_test(emulator_tests
    SOURCES
        product.cpp tiny_kernel.cpp
        checks_test.cpp counts_test.cpp hopper_checks_test.cpp im2col_test.cpp interface_test.cpp planted_faults_test.cpp
    LIBRARIES tilework_internal)
