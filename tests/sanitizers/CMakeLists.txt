# Only the project in instrumented/ runs this. It is not instrumented itself, so a report must come from the library.
add_executable(planted_faults planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE tilework::tilework)
