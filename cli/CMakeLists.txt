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

add_executable(tilework_cli main.cpp)
target_link_libraries(tilework_cli PRIVATE tilework_cli_settings)

# The library does not export the three files from src/: elements of any type, fair timing, and instructions' names.
set(src ${PROJECT_SOURCE_DIR}/src)
tilework_unit(tilework_cli loops FILES arrays/*.cpp verify/*.cpp ${src}/core/elements.cpp)
# Only the loops over elements gain from full optimisation, and it doubles the time to compile the rest.
set(quick $<$<CONFIG:Release>:-O1>)
tilework_unit(tilework_cli commands FILES commands/*.cpp bench/*.cpp ${src}/tuning/timing.cpp OPTIONS ${quick})
tilework_unit(tilework_cli problems FILES attention/*.cpp conv/*.cpp replay/*.cpp OPTIONS ${quick})
tilework_unit(tilework_cli formats FILES files/*.cpp layout/*.cpp terminal/*.cpp ${src}/backend/gpu/instructions.cpp
    OPTIONS ${quick})
tilework_unit(tilework_cli options FILES options/*.cpp OPTIONS ${quick})

file(RELATIVE_PATH path_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tilework_cli PROPERTIES OUTPUT_NAME tilework INSTALL_RPATH "$ORIGIN/${path_to_library}")
install(TARGETS tilework_cli)
