# The freestanding arithmetic, compiled for the host. tests/gemm holds each device to the same bounds.
tilework_test(functions_tests
    SOURCES conversions_test.cpp functions_test.cpp small_numbers_test.cpp
    LIBRARIES test_support)
