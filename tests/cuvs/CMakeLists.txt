# A C program that knows only cuVS's declarations, and links only the drop-in library.
enable_language(C)
find_package(Threads REQUIRED)

add_executable(cuvs_test cuvs_test.c)
set_target_properties(cuvs_test PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_options(cuvs_test PRIVATE -Wpedantic -Wstrict-prototypes)
target_link_libraries(cuvs_test PRIVATE tilework::cuvs Threads::Threads m)
add_test(NAME Cuvs.FromC COMMAND cuvs_test)

add_test(NAME Cuvs.ExportsNothingElse COMMAND ${CMAKE_NM} -D --defined-only $<TARGET_FILE:tilework_cuvs>)
set_tests_properties(Cuvs.ExportsNothingElse PROPERTIES PASS_REGULAR_EXPRESSION "^([0-9a-f]+ T cuvs[A-Za-z]+\n)+$")
