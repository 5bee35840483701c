# One conformance suite of distances and neighbours for every device, through the public API alone.
tilework_test(distance_tests ON_GPUS
    SOURCES
        call.cpp recipe.cpp reference.cpp
        known_faults_test.cpp large_test.cpp neighbours_test.cpp pairwise_test.cpp plans_test.cpp
    LIBRARIES test_support)
