# What the test programs share. It computes nothing with the library, so it can judge it.
add_library(test_support STATIC accuracy.cpp guarded_matrix.cpp numbers.cpp plans.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC tilework::tilework GTest::gmock)
target_compile_options(test_support PRIVATE -O2)
