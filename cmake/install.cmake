# Installs the libraries, the headers and the package that `find_package(tilework)` reads.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilework)

# A wheel holds no links, so each further name of the library would be a whole copy.
if(SKBUILD)
    set_property(TARGET tilework tilework_blas tilework_cuvs PROPERTY VERSION)
    set(link_name NAMELINK_SKIP)
endif()

install(TARGETS tilework tilework_blas tilework_cuvs EXPORT tilework LIBRARY ${link_name})
install(TARGETS tilework_hiprtc RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tilework TYPE INCLUDE)

# The shared library hides its dependencies, so the exported target is the whole configuration.
install(EXPORT tilework NAMESPACE tilework:: FILE tileworkConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tileworkConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tileworkConfigVersion.cmake DESTINATION ${package_folder})
