# The `tilework` command. It is left out, with a warning, where its two header libraries cannot be had.
include(${CMAKE_CURRENT_SOURCE_DIR}/header_library.cmake)

find_package(CLI11 2.1 CONFIG QUIET)
if(NOT TARGET CLI11::CLI11)
    tilework_fetch_header_library(cli11 CLI11::CLI11
        https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
        f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
endif()

find_package(nlohmann_json 3.9 CONFIG QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
    tilework_fetch_header_library(json nlohmann_json::nlohmann_json
        https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
        d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
endif()

if(NOT TARGET CLI11::CLI11 OR NOT TARGET nlohmann_json::nlohmann_json)
    message(WARNING "The tilework command is left out: CLI11 or nlohmann/json is neither installed nor "
                    "downloadable. Debian and Ubuntu have them as libcli11-dev and nlohmann-json3-dev.")
    return()
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

add_library(tilework_cli_settings INTERFACE)
# src/ is for what needs no linking, such as the nodes of an expression, which the reference walks, and `text`.
target_include_directories(tilework_cli_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tilework_cli_settings INTERFACE
    tilework::tilework CLI11::CLI11 nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads)

# Most of a small file's time goes on the standard headers, so folders are compiled as one unit each.
# The names in their anonymous namespaces must therefore differ.
function(tilework_cli_unit name)
    list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
    set(${name}_sources ${sources} PARENT_SCOPE)
endfunction()
tilework_cli_unit(loops arrays verify)
tilework_cli_unit(commands commands bench)
tilework_cli_unit(problems attention conv replay)
tilework_cli_unit(formats files layout terminal)
tilework_cli_unit(options options)

# The library does not export these three: elements of any type, the names of instructions, and fair timing.
set(elements ${PROJECT_SOURCE_DIR}/src/core/elements.cpp)
set(instructions ${PROJECT_SOURCE_DIR}/src/backend/gpu/instructions.cpp)
set(timing ${PROJECT_SOURCE_DIR}/src/tuning/timing.cpp)
set_source_files_properties(${elements} PROPERTIES UNITY_GROUP loops)
set_source_files_properties(${instructions} PROPERTIES UNITY_GROUP formats)
set_source_files_properties(${timing} PROPERTIES UNITY_GROUP commands)
add_library(tilework_cli_loops OBJECT ${loops_sources} ${elements})
add_executable(tilework_cli main.cpp ${commands_sources} ${problems_sources} ${formats_sources} ${options_sources}
    ${instructions} ${timing})
set_target_properties(tilework_cli tilework_cli_loops PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_link_libraries(tilework_cli_loops PRIVATE tilework_cli_settings)
target_link_libraries(tilework_cli PRIVATE tilework_cli_settings tilework_cli_loops)
# Only the loops over elements gain from full optimisation, and it doubles the time to compile the rest.
target_compile_options(tilework_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

# Never built. It gives each file an entry of its own in compile_commands.json, for the linter and editors.
add_library(tilework_cli_files OBJECT EXCLUDE_FROM_ALL
    ${loops_sources} ${commands_sources} ${problems_sources} ${formats_sources} ${options_sources})
target_link_libraries(tilework_cli_files PRIVATE tilework_cli_settings)

file(RELATIVE_PATH path_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tilework_cli PROPERTIES OUTPUT_NAME tilework INSTALL_RPATH "$ORIGIN/${path_to_library}")
install(TARGETS tilework_cli)
