# One conformance suite of convolutions for every device, through the public API alone.
tilework_test(conv_tests ON_GPUS
    SOURCES
        call.cpp guarded_tensor.cpp recipe.cpp
        cases_test.cpp known_faults_test.cpp large_test.cpp random_test.cpp
    LIBRARIES test_support)
target_sources(conv_tests PRIVATE reference.cpp)
# Source options follow the target's, so this one wins. GCC 12 crashes on it with a header precompiled at -O1.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
