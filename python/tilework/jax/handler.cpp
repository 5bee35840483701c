// XLA's entry to a fused call. It is compiled at first use, against the headers of the installed jaxlib.
#include <string_view>
#include <vector>

#include "request.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

extern "C" {
/// Python sets it once the library is loaded.
const char* (*tilework_entry)(const TileworkRequest*) = nullptr;
}

namespace {

using Layouts = ffi::Span<const std::int64_t>;

ffi::Error run(TileworkRequest request, ffi::RemainingArgs inputs, ffi::RemainingRets outputs,
               std::string_view call, std::string_view device, Layouts layouts) {
    std::vector<void*> buffers;
    buffers.reserve(inputs.size() + outputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        buffers.push_back(inputs.get<ffi::AnyBuffer>(index).value().untyped_data());
    }
    for (std::size_t index = 0; index < outputs.size(); ++index) {
        buffers.push_back(outputs.get<ffi::AnyBuffer>(index).value()->untyped_data());
    }
    request.call = call.data();
    request.call_bytes = call.size();
    request.device = device.data();
    request.device_bytes = device.size();
    request.layouts = layouts.begin();
    request.layout_words = layouts.size();
    request.buffers = buffers.data();
    request.inputs = inputs.size();
    request.outputs = outputs.size();
    const char* error = tilework_entry(&request);
    return error == nullptr ? ffi::Error::Success() : ffi::Error::Internal(error);
}

ffi::Error on_cpu(ffi::RemainingArgs inputs, ffi::RemainingRets outputs, std::string_view call,
                  std::string_view device, Layouts layouts) {
    TileworkRequest request{};
    request.gpu = -1;
    return run(request, inputs, outputs, call, device, layouts);
}

ffi::Error on_cuda(void* stream, std::int32_t gpu, ffi::ScratchAllocator scratch, ffi::RemainingArgs inputs,
                   ffi::RemainingRets outputs, std::string_view call, std::string_view device,
                   Layouts layouts) {
    TileworkRequest request{};
    request.gpu = gpu;
    request.stream = stream;
    request.allocator = &scratch;
    request.allocate = [](void* allocator, std::size_t bytes) {
        constexpr std::size_t alignment = 16;
        return static_cast<ffi::ScratchAllocator*>(allocator)->Allocate(bytes, alignment).value_or(nullptr);
    };
    return run(request, inputs, outputs, call, device, layouts);
}

template <class Binding>
auto with_arguments(Binding binding) {
    return std::move(binding)
        .RemainingArgs()
        .RemainingRets()
        .template Attr<std::string_view>("call")
        .template Attr<std::string_view>("device")
        .template Attr<Layouts>("layouts");
}

} // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(tilework_on_cpu, on_cpu, with_arguments(ffi::Ffi::Bind()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(tilework_on_cuda, on_cuda,
                              with_arguments(ffi::Ffi::Bind()
                                                 .Ctx<ffi::PlatformStream<void*>>()
                                                 .Ctx<ffi::DeviceOrdinal>()
                                                 .Ctx<ffi::ScratchAllocator>()));
