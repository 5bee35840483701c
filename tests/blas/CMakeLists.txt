# The drop-in BLAS, linked into a program that has error handlers of its own. The Python files test preloading.
tilework_test(blas_tests SOURCES blas_test.cpp LIBRARIES tilework::blas)
