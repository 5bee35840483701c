# The drop-in BLAS. It uses only tilework's public API, and finds that library in its own folder.
add_library(tilework_blas SHARED blas.cpp blas_errors.cpp blas_product.cpp)
add_library(tilework::blas ALIAS tilework_blas)
target_include_directories(tilework_blas PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tilework_blas PRIVATE tilework::tilework ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/blas.map)
target_link_options(tilework_blas PRIVATE LINKER:--version-script=${exports})
set_target_properties(tilework_blas PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    EXPORT_NAME blas INSTALL_RPATH $ORIGIN LINK_DEPENDS ${exports})
