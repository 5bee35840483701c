# What the public API does before any kernel runs: parsing, checking, refusing and planning.
tilework_test(api_tests
    SOURCES
        broadcasting_test.cpp conv_plans_test.cpp conv_refusals_test.cpp devices_test.cpp distance_plans_test.cpp
        distance_refusals_test.cpp graph_test.cpp lifetime_test.cpp
        overlap_test.cpp parser_test.cpp planning_test.cpp refusals_test.cpp tensors_test.cpp
    LIBRARIES test_support)

# What back ends are given for a call.
tilework_test(problem_tests
    SOURCES problem/batches_test.cpp problem/distance_parts_test.cpp problem/epilogue_test.cpp
        problem/footprint_test.cpp problem/groups_test.cpp problem/scales_test.cpp problem/staging_test.cpp
        problem/types_test.cpp
    LIBRARIES tilework_internal)
