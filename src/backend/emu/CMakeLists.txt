tilework_unit(tilework_objects emu FILES *.cpp)
tilework_unit(tilework_objects emu_instructions FILES instructions/*.cpp)

# Linked statically, so that the installed library needs no Boost. Without it, fibers use ucontext.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.69 CONFIG QUIET COMPONENTS context)
# Boost counts as found if only its headers are installed.
if(TARGET Boost::context)
    # For the fuzzer. In another project's build, these targets may be that project's.
    if(TILEWORK_BUILD_TESTS)
        set_target_properties(Boost::context Boost::headers PROPERTIES IMPORTED_GLOBAL ON)
    endif()
    target_link_libraries(tilework_objects PUBLIC Boost::context)
    target_compile_definitions(tilework_objects PUBLIC TILEWORK_HAS_BOOST_CONTEXT)
else()
    message(STATUS "Boost.Context was not found, so the emulator will be several times slower")
endif()
