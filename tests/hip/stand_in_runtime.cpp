// The stand-in's functions. Device memory is host memory, and a launch takes a millisecond.
#include "hip/stand_in_runtime.hpp"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <utility>

#include "backend/hip/driver.hpp"
#include "core/text.hpp"
#include "hip/metadata.hpp"

namespace tilework::test::stand_in {

State& state() {
    static State instance;
    return instance;
}

namespace {

using namespace detail::gpu;
using detail::text;

constexpr Result invalid_value = 1;

struct Module {
    Metadata kernel;
    int device;
};

using Graph = std::vector<Launch>;

struct Event {
    float milliseconds = 0;
    Handle stream = nullptr;
};

Handle resolved(Handle stream) {
    thread_local char own_stream = 0;
    return reinterpret_cast<std::uintptr_t>(stream) == detail::hip::per_thread_stream ? &own_stream : stream;
}

std::map<Handle, Graph> captures;
std::string last_words;

Result fail(const std::string& words, Result result = invalid_value) {
    last_words = state().pending_error = words;
    return result;
}

template <class T>
Result create(Handle* handle, T value = {}) {
    *handle = new T(std::move(value));
    ++state().live_handles;
    return 0;
}

template <class T>
Result destroy(Handle handle) {
    delete static_cast<T*>(handle);
    --state().live_handles;
    return 0;
}

/// Empty if the hardware could run the launch.
std::string fault_in(const Module& module, std::size_t blocks, std::size_t threads, std::size_t dynamic_lds,
                     std::size_t argument_bytes) {
    const Metadata& kernel = module.kernel;
    const Chip& chip = chips[state().device];
    const std::size_t most_threads = kernel.numbers.at(".max_flat_workgroup_size");
    const std::size_t lds = kernel.numbers.at(".group_segment_fixed_size") + dynamic_lds;
    const std::size_t declared_bytes = kernel.arguments.back().offset + kernel.arguments.back().size;
    if (module.device != state().device) {
        return text("the kernel was loaded on device ", module.device);
    }
    if (kernel.numbers.at(".wavefront_size") != chip.wave_size || threads % chip.wave_size != 0) {
        return text("the kernel or its block is not made of waves of ", chip.wave_size);
    }
    if (threads == 0 || threads > most_threads) {
        return text("the block has ", threads, " threads, and the kernel allows ", most_threads);
    }
    if (blocks == 0 || blocks * threads >= std::size_t{1} << 32) {
        return text("the grid has ", blocks * threads, " threads");
    }
    if (lds > chip.lds_bytes) {
        return text("the block needs ", lds, " bytes of LDS");
    }
    if (argument_bytes != declared_bytes) {
        return text("the arguments have ", argument_bytes, " bytes, and the kernel takes ", declared_bytes);
    }
    return "";
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* hipGetErrorString(Result /*result*/) {
    return last_words.c_str();
}

Result hipGetLastError() {
    return std::exchange(state().pending_error, "").empty() ? 0 : invalid_value;
}

Result hipGetDeviceCount(int* count) {
    *count = std::size(chips);
    return 0;
}

Result hipGetDevicePropertiesR0600(detail::hip::DeviceProperties* properties, int device) {
    std::string("Stand-in").copy(properties->name, sizeof(properties->name));
    std::string(chips[device].architecture).copy(properties->architecture, sizeof(properties->architecture));
    properties->memory_bytes = memory_bytes;
    properties->processors = chips[device].processors;
    return 0;
}

Result hipGetDevice(int* device) {
    *device = state().device;
    return 0;
}

Result hipSetDevice(int device) {
    state().device = device;
    return 0;
}

Result hipThreadExchangeStreamCaptureMode(int* mode) {
    std::swap(*mode, state().capture_mode);
    return 0;
}

Result hipModuleLoadData(Handle* module, const void* code_object) {
    static std::deque<Module> modules;
    const Metadata kernel = read_metadata(code_object);
    if (kernel.target != chips[state().device].runs) {
        return fail(text("the code is for ", kernel.target));
    }
    *module = &modules.emplace_back(Module{kernel, state().device});
    ++state().modules;
    return 0;
}

Result hipModuleGetFunction(Handle* function, Handle module, const char* name) {
    *function = module;
    return static_cast<Module*>(module)->kernel.name == name ? 0 : fail(text("there is no kernel ", name));
}

Result hipModuleLaunchKernel(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                             unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned dynamic_lds,
                             Handle stream, void** parameters, void** extras) {
    const auto has_key = [&](int index, std::uintptr_t key) {
        return reinterpret_cast<std::uintptr_t>(extras[index]) == key;
    };
    if (parameters != nullptr || !has_key(0, 1) || !has_key(2, 2) || !has_key(4, 3)) {
        return fail("the extras must be the arguments, their size and the end, in that order");
    }
    const Module& module = *static_cast<Module*>(function);
    const std::string fault = fault_in(module, std::size_t{blocks_x} * blocks_y * blocks_z,
                                       std::size_t{threads_x} * threads_y * threads_z, dynamic_lds,
                                       *static_cast<std::size_t*>(extras[3]));
    if (!fault.empty()) {
        return fail(fault);
    }
    Launch launch{module.kernel.name, state().device, stream, {}};
    for (const auto [offset, size] : module.kernel.arguments) {
        launch.arguments.emplace_back(static_cast<const char*>(extras[1]) + offset, size);
    }
    (captures.contains(stream) ? captures[stream] : state().launches).push_back(launch);
    state().order[stream].emplace_back("launch");
    return 0;
}

Result hipMalloc(void** memory, std::size_t bytes) {
    std::size_t used = 0;
    for (const auto& [start, size] : state().allocations) {
        used += size;
    }
    if (bytes > memory_bytes - used || posix_memalign(memory, 256, bytes) != 0) {
        return fail("out of memory", out_of_memory);
    }
    ++state().live_handles;
    state().allocations[*memory] = bytes;
    return 0;
}

Result hipFree(void* memory) {
    state().allocations.erase(memory);
    std::free(memory);
    --state().live_handles;
    return 0;
}

Result hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*kind*/, Handle /*stream*/) {
    std::memcpy(to, from, bytes);
    return 0;
}

Result hipStreamIsCapturing(Handle stream, int* status) {
    *status = captures.contains(stream) ? 1 : 0;
    return 0;
}

Result hipStreamWaitEvent(Handle stream, Handle event, unsigned /*flags*/) {
    if (static_cast<Event*>(event)->stream != resolved(stream)) {
        return fail("the event is another stream's, which may be capturing or destroyed");
    }
    state().order[stream].emplace_back("wait");
    return 0;
}

Result hipStreamCreateWithFlags(Handle* stream, unsigned /*flags*/) {
    return create<char>(stream);
}

Result hipStreamDestroy(Handle stream) {
    return captures.contains(stream) ? fail("the stream is being captured") : destroy<char>(stream);
}

Result hipStreamSynchronize(Handle stream) {
    return captures.contains(stream) ? fail("the stream is being captured") : 0;
}

Result hipStreamBeginCapture(Handle stream, int /*mode*/) {
    captures[stream] = {};
    return 0;
}

Result hipStreamEndCapture(Handle stream, Handle* graph) {
    return create(graph, std::move(captures.extract(stream).mapped()));
}

Result hipGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long /*flags*/) {
    return create(executable, *static_cast<Graph*>(graph));
}

Result hipGraphLaunch(Handle executable, Handle /*stream*/) {
    const Graph& graph = *static_cast<Graph*>(executable);
    state().launches.insert(state().launches.end(), graph.begin(), graph.end());
    return 0;
}

Result hipGraphDestroy(Handle graph) {
    return destroy<Graph>(graph);
}

Result hipGraphExecDestroy(Handle executable) {
    return destroy<Graph>(executable);
}

Result hipEventCreateWithFlags(Handle* event, unsigned /*flags*/) {
    return create<Event>(event);
}

Result hipEventDestroy(Handle event) {
    return destroy<Event>(event);
}

Result hipEventRecord(Handle event, Handle stream) {
    state().order[stream].emplace_back("record");
    *static_cast<Event*>(event) = {static_cast<float>(state().launches.size()), resolved(stream)};
    return 0;
}

Result hipEventElapsedTime(float* milliseconds, Handle start, Handle stop) {
    *milliseconds = static_cast<Event*>(stop)->milliseconds - static_cast<Event*>(start)->milliseconds;
    return 0;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)

} // namespace tilework::test::stand_in
