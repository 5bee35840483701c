# The Python package. A build leaves it importable in <build>/python; scikit-build-core makes the wheel.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# The folder of a Python package, without importing it; empty if it is not installed.
function(python_package_folder result package)
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
        OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    set(${result} ${folder} PARENT_SCOPE)
endfunction()

function(has_exchange_table result folder)
    file(STRINGS ${folder}/dlpack.h mentions REGEX DLPackExchangeAPI)
    if(NOT mentions)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()

python_package_folder(nanobind_folder nanobind)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder}/cmake)

python_package_folder(tvm_ffi_folder tvm_ffi)
python_package_folder(torch_folder torch)
find_path(DLPACK_INCLUDE_DIR dlpack.h
    HINTS ${tvm_ffi_folder}/include ${torch_folder}/include PATH_SUFFIXES dlpack ATen VALIDATOR has_exchange_table)
if(NOT DLPACK_INCLUDE_DIR)
    message(FATAL_ERROR "The Python package needs dlpack.h 1.3 or later. Install apache-tvm-ffi or PyTorch for "
        "${Python_EXECUTABLE}, or set DLPACK_INCLUDE_DIR to the header's folder.")
endif()

set(package ${PROJECT_BINARY_DIR}/python/tilework)
# Optimising for size, which is nanobind's default, adds to the host time of every call.
nanobind_add_module(tilework_python NOMINSIZE NB_SUPPRESS_WARNINGS)
tilework_unit(tilework_python core FILES src/*.cpp)
target_include_directories(tilework_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(tilework_python PRIVATE tilework::tilework)
set_target_properties(tilework_python PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# Copies rather than links, so that the build folder can move to another machine.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilework
    tilework/*.py tilework/*.pyi tilework/py.typed tilework/*.cpp tilework/*.h)
set(copies)
foreach(module IN LISTS modules)
    set(original ${CMAKE_CURRENT_SOURCE_DIR}/tilework/${module})
    add_custom_command(OUTPUT ${package}/${module} DEPENDS ${original}
        COMMAND ${CMAKE_COMMAND} -E copy ${original} ${package}/${module}
        COMMENT "Copying tilework/${module}" VERBATIM)
    list(APPEND copies ${package}/${module})
endforeach()
add_custom_target(tilework_python_modules DEPENDS ${copies})
# The copy of a module that has moved would hide an import that still names it.
file(GLOB_RECURSE stale ${package}/*.py)
list(REMOVE_ITEM stale ${copies})
if(stale)
    file(REMOVE ${stale})
endif()
add_dependencies(tilework_python tilework_python_modules)

if(SKBUILD)
    install(TARGETS tilework_python LIBRARY DESTINATION .)
endif()
