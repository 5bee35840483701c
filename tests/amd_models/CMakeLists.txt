# The emulator's models of AMD's matrix instructions. They depend on nothing else in the library.
tilework_test(amd_models_tests
    SOURCES arithmetic_test.cpp layouts_test.cpp ${PROJECT_SOURCE_DIR}/src/backend/emu/amd_models.cpp
        ${PROJECT_SOURCE_DIR}/src/backend/emu/formats.cpp)
target_include_directories(amd_models_tests PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(amd_models_tests PRIVATE AMD_LAYOUTS="${PROJECT_SOURCE_DIR}/../shared/amd-layouts")
