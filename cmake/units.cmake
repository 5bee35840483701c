# Most of a small file's time goes on the standard library's templates, so files are compiled together, in units.
# Within a unit, the names in anonymous namespaces must differ. CMake's own unity builds give a unit no options.
include_guard()

# tilework_unit(TARGET NAME FILES pattern... [OPTIONS compiler-option...])
function(tilework_unit target name)
    cmake_parse_arguments(PARSE_ARGV 2 unit "" "" "FILES;OPTIONS")
    set(files "")
    foreach(pattern IN LISTS unit_FILES)
        file(GLOB found CONFIGURE_DEPENDS ${pattern})
        if(NOT found)
            message(FATAL_ERROR "No file of the unit ${name} matches ${pattern}")
        endif()
        list(APPEND files ${found})
    endforeach()
    list(SORT files)
    list(TRANSFORM files REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE lines)
    string(JOIN "" text ${lines})
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${name}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "@text@" @ONLY)
    target_sources(${target} PRIVATE ${unit})
    # To GCC the files are headers now, in which a type with a member of an anonymous namespace would be suspect.
    set_property(SOURCE ${unit} TARGET_DIRECTORY ${target}
        PROPERTY COMPILE_OPTIONS ${unit_OPTIONS} $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

    # Never built. It gives each file an entry in compile_commands.json, so the linter sees that it stands alone.
    if(PROJECT_IS_TOP_LEVEL AND CMAKE_EXPORT_COMPILE_COMMANDS)
        if(NOT TARGET ${target}_files)
            add_library(${target}_files OBJECT EXCLUDE_FROM_ALL)
            foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
                set_property(TARGET ${target}_files PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
            endforeach()
        endif()
        target_sources(${target}_files PRIVATE ${files})
    endif()
endfunction()
