# The drop-in libraries. Each uses only tilework's public API, finds that library in its own folder, and exports what
# NAME.map lists.
function(tilework_drop_in name)
    add_library(tilework_${name} SHARED ${ARGN})
    add_library(tilework::${name} ALIAS tilework_${name})
    target_include_directories(tilework_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(tilework_${name} PRIVATE tilework::tilework ${CMAKE_DL_LIBS})
    tilework_shared_library(tilework_${name} ${name}.map)
    set_target_properties(tilework_${name} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH $ORIGIN)
endfunction()

tilework_drop_in(blas blas.cpp blas_errors.cpp blas_product.cpp)
tilework_drop_in(cuvs cuvs_core.cpp cuvs_distance.cpp cuvs_tensors.cpp)
