// Finds NVRTC and drives it.
#include "jit/nvrtc.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

#include "backend/cuda/driver.hpp"
#include "core/shared_library.hpp"
#include "jit/headers.hpp"

namespace tilework::detail::jit {
namespace {

namespace fs = std::filesystem;

struct Nvrtc {
    int (*nvrtcVersion)(int*, int*) = nullptr;
    const char* (*nvrtcGetErrorString)(int) = nullptr;
    int (*nvrtcCreateProgram)(void**, const char*, const char*, int, const char* const*,
                              const char* const*) = nullptr;
    int (*nvrtcDestroyProgram)(void**) = nullptr;
    int (*nvrtcCompileProgram)(void*, int, const char* const*) = nullptr;
    int (*nvrtcGetProgramLogSize)(void*, std::size_t*) = nullptr;
    int (*nvrtcGetProgramLog)(void*, char*) = nullptr;
    int (*nvrtcGetCUBINSize)(void*, std::size_t*) = nullptr;
    int (*nvrtcGetCUBIN)(void*, char*) = nullptr;
    int (*nvrtcGetPTXSize)(void*, std::size_t*) = nullptr;
    int (*nvrtcGetPTX)(void*, char*) = nullptr;

    /// As 1300 for 13.0.
    int version = 0;
    fs::path file;
    /// The version leaves out the patch level; the file's size tells those apart.
    std::uintmax_t file_bytes = 0;
};

std::string version_text(int version) {
    return text(version / 100, ".", version % 100);
}

/// A cubin loads only on a driver of its compiler's major version or later. With no driver, any will do.
bool driver_can_load(int major) {
    const int driver = cuda::driver_version();
    return driver == 0 || major <= driver / 100;
}

std::string advice() {
    const bool newest = driver_can_load(13);
    return text("Install the CUDA ", newest ? "" : "12 ", "toolkit or `pip install nvidia-cuda-nvrtc",
                newest ? "" : "-cu12", "`, or set TILEWORK_NVRTC to the path of libnvrtc.so",
                newest ? "" : ".12");
}

std::vector<fs::path> places_to_look() {
    if (const char* chosen = std::getenv("TILEWORK_NVRTC"); chosen != nullptr && *chosen != '\0') {
        return {chosen};
    }
    // Installed by pip, this library is in site-packages/tilework/lib and NVIDIA's wheels are beside it. They
    // come first, since an extra may have been installed because the machine's own NVRTC is too old.
    const fs::path wheels = fs::path(SharedLibrary::file_of(headers().data())).parent_path() / "../../nvidia";
    std::vector<fs::path> folders = {wheels / "cu13/lib", wheels / "cuda_nvrtc/lib", ""};
    if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0') {
        folders.push_back(fs::path(home) / "lib64");
    }
    folders.emplace_back("/usr/local/cuda/lib64");
    // One that is too new for the driver still serves plans that are only compiled.
    std::array majors = {13, 12};
    std::ranges::stable_partition(majors, driver_can_load);
    std::vector<fs::path> files;
    for (const int major : majors) {
        for (const fs::path& folder : folders) {
            files.push_back(folder / text("libnvrtc.so.", major));
        }
    }
    return files;
}

Nvrtc bind(const SharedLibrary& library) {
    Nvrtc api;
    TILEWORK_BIND(library, api, nvrtcVersion);
    TILEWORK_BIND(library, api, nvrtcGetErrorString);
    TILEWORK_BIND(library, api, nvrtcCreateProgram);
    TILEWORK_BIND(library, api, nvrtcDestroyProgram);
    TILEWORK_BIND(library, api, nvrtcCompileProgram);
    TILEWORK_BIND(library, api, nvrtcGetProgramLogSize);
    TILEWORK_BIND(library, api, nvrtcGetProgramLog);
    TILEWORK_BIND(library, api, nvrtcGetCUBINSize);
    TILEWORK_BIND(library, api, nvrtcGetCUBIN);
    TILEWORK_BIND(library, api, nvrtcGetPTXSize);
    TILEWORK_BIND(library, api, nvrtcGetPTX);
    int major = 0;
    int minor = 0;
    api.nvrtcVersion(&major, &minor);
    api.version = 100 * major + minor;
    api.file = SharedLibrary::file_of(reinterpret_cast<const void*>(api.nvrtcVersion));
    std::error_code unknown;
    api.file_bytes = fs::file_size(api.file, unknown);
    // NVRTC opens this by its bare name, which finds it outside the loader's path only if it is already open.
    const SharedLibrary builtins(api.file.parent_path() /
                                 ("libnvrtc-builtins.so." + version_text(api.version)));
    return api;
}

const Nvrtc& nvrtc() {
    // Never destroyed, so that kernels still compile in the destructors of other statics.
    static const Nvrtc& api = *new Nvrtc([] {
        std::string first_failure;
        for (const fs::path& file : places_to_look()) {
            const SharedLibrary library(file);
            if (library.is_open()) {
                return bind(library);
            }
            first_failure = first_failure.empty() ? library.failure() : first_failure;
        }
        throw Unsupported("NVRTC, which compiles the GPU kernels, could not be loaded: " + first_failure +
                          ". " + advice());
    }());
    return api;
}

Binary compile(const Nvrtc& api, const std::string& source, const std::vector<const char*>& options,
               bool to_ptx) {
    const auto check = [&](int result, const std::string& log = "") {
        if (result != 0) {
            throw Error(text("NVRTC ", version_text(api.version),
                             " failed: ", api.nvrtcGetErrorString(result), "\n", log));
        }
    };
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const Header& header : headers()) {
        names.push_back(header.name);
        texts.push_back(header.text);
    }
    void* program = nullptr;
    check(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                                 texts.data(), names.data()));
    const std::unique_ptr<void*, int (*)(void**)> owner(&program, api.nvrtcDestroyProgram);
    const auto fetch = [&](int (*get_size)(void*, std::size_t*), int (*get)(void*, char*)) {
        std::size_t size = 0;
        check(get_size(program, &size));
        std::string bytes(size, '\0');
        check(get(program, bytes.data()));
        return bytes;
    };
    const int result = api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
    std::string log = fetch(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    std::erase(log, '\0');
    check(result, log);
    if (to_ptx) {
        std::string ptx = fetch(api.nvrtcGetPTXSize, api.nvrtcGetPTX);
        std::erase(ptx, '\0');
        return {ptx, log};
    }
    return {fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN), log};
}

} // namespace

void check_driver_can_load_cubins() {
    const Nvrtc& api = nvrtc();
    if (!driver_can_load(api.version / 100)) {
        throw Unsupported(text("the NVIDIA driver is for CUDA ", version_text(cuda::driver_version()),
                               " and cannot load kernels from NVRTC ", version_text(api.version), " (",
                               api.file.string(), "). ", advice()));
    }
}

void check_driver_can_load_ptx() {
    const Nvrtc& api = nvrtc();
    const int driver = cuda::driver_version();
    if (driver != 0 && api.version > driver) {
        throw Unsupported(
            text("this chip is not in the table of targets, so it runs PTX. The NVIDIA driver is for CUDA ",
                 version_text(driver), " and cannot compile PTX from NVRTC ", version_text(api.version), " (",
                 api.file.string(), "). Update the driver, or `pip install 'nvidia-cuda-nvrtc",
                 driver_can_load(13) ? "" : "-cu12", "==", version_text(driver),
                 ".*'` and set TILEWORK_NVRTC to the path of its libnvrtc.so.", driver / 100));
    }
}

void require_nvrtc(const kernel::Target& target) {
    const Nvrtc& api = nvrtc();
    if (api.version < target.oldest_cuda) {
        throw Unsupported(text(target.name, " needs NVRTC ", version_text(target.oldest_cuda),
                               " or later, and ", api.file.string(), " is ", version_text(api.version)));
    }
}

Binary compile_cubin(const std::string& source, const kernel::Target& target) {
    require_nvrtc(target);
    const Nvrtc& api = nvrtc();
    const std::string architecture = text("--gpu-architecture=", target.name);
    // With -v the log tells of registers, spills and serialised wgmma.
    std::vector<const char*> options = {architecture.c_str(), "--std=c++20",
                                        "--device-as-default-execution-space", "--ptxas-options=-v"};
    // NVRTC's own cache would keep a second copy, and returns it without the log.
    constexpr int first_version_with_a_cache = 1209;
    if (api.version >= first_version_with_a_cache) {
        options.push_back("--no-cache");
    }
    std::string key = text("nvrtc ", api.version, " ", api.file_bytes, "\nheaders ", headers_digest(), "\n");
    for (const char* option : options) {
        key += text(option, "\n");
    }
    key += source;

    const DiskCache cache(DiskCache::default_folder());
    if (std::optional<Binary> cached = cache.find(key)) {
        return *std::move(cached);
    }
    Binary binary = compile(api, source, options, target.portable);
    cache.keep(key, binary);
    return binary;
}

} // namespace tilework::detail::jit
