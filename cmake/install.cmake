# Installs the libraries, the headers, and the files that `find_package(tilework)` and pkg-config read.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilework)

# A wheel holds no links, so each further name of the library would be a whole copy.
if(SKBUILD)
    set_property(TARGET tilework tilework_blas tilework_cuvs PROPERTY VERSION)
    set(link_name NAMELINK_SKIP)
    set(link_option -l:libtilework.so.${PROJECT_VERSION_MAJOR})
else()
    set(link_name "")
    set(link_option -ltilework)
endif()

install(TARGETS tilework tilework_blas tilework_cuvs EXPORT tilework LIBRARY ${link_name})
install(TARGETS tilework_hiprtc RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tilework TYPE INCLUDE)

# The shared library hides its dependencies, so the exported target is the whole configuration.
install(EXPORT tilework NAMESPACE tilework:: FILE tileworkConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tileworkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tileworkConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/tilework.pc.in tilework.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilework.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
