// A stand-in for NVRTC. Its cubin is one byte: the major version. Its PTX has the minor version too.
#include <cstddef>

constexpr char minor_version = 4;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvrtcVersion(int* major, int* minor) {
    *major = MAJOR_VERSION;
    *minor = minor_version;
    return 0;
}

int nvrtcGetCUBINSize(void* /*program*/, std::size_t* size) {
    *size = 1;
    return 0;
}

int nvrtcGetCUBIN(void* /*program*/, char* cubin) {
    *cubin = MAJOR_VERSION;
    return 0;
}

int nvrtcGetPTXSize(void* /*program*/, std::size_t* size) {
    *size = 2;
    return 0;
}

int nvrtcGetPTX(void* /*program*/, char* ptx) {
    ptx[0] = MAJOR_VERSION;
    ptx[1] = minor_version;
    return 0;
}

const char* nvrtcGetErrorString() {
    return "";
}
int nvrtcCreateProgram() {
    return 0;
}
int nvrtcDestroyProgram() {
    return 0;
}
int nvrtcCompileProgram() {
    return 0;
}
int nvrtcGetProgramLogSize() {
    return 0;
}
int nvrtcGetProgramLog() {
    return 0;
}
}
// NOLINTEND(readability-identifier-naming)
