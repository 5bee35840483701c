# Run-time compilation, its cache, and our declarations of the driver.
tilework_test(jit_tests
    SOURCES cache_faults_test.cpp declarations_test.cpp disk_cache_test.cpp nvrtc_test.cpp temporaries_test.cpp
    LIBRARIES tilework_internal)
# Only root can give a folder away, so any other user's test pretends not to be its owner.
target_link_options(jit_tests PRIVATE LINKER:--wrap=geteuid)

find_path(TILEWORK_CUDA_INCLUDE cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(TILEWORK_CUDA_INCLUDE)
    target_include_directories(jit_tests SYSTEM PRIVATE ${TILEWORK_CUDA_INCLUDE})
endif()
