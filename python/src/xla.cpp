// Runs a fused call on XLA's buffers.
#include "xla.hpp"

#include <map>
#include <string>
#include <utility>

#include "tilework/error.hpp"
#include "tilework/graph.hpp"

namespace tilework::python {
namespace {

const graph::Call& call_of(std::string_view text) {
    constexpr std::size_t most_kept = 4096;
    thread_local std::map<std::string, graph::Call, std::less<>> calls;
    if (const auto known = calls.find(text); known != calls.end()) {
        return known->second;
    }
    if (calls.size() == most_kept) {
        calls.clear();
    }
    return calls.emplace(text, graph::Call(text)).first->second;
}

void run(const TileworkRequest& request) {
    const Device memory = request.gpu < 0 ? Device{} : Device{DeviceKind::cuda, request.gpu};
    std::span layouts(request.layouts, request.layout_words);
    const auto take = [&](std::size_t count) {
        if (count > layouts.size()) {
            throw InvalidArgument("fused call: its buffers and their layouts do not match");
        }
        return std::exchange(layouts, layouts.subspan(count)).first(count);
    };
    std::vector<Tensor> tensors;
    for (void* const buffer : std::span(request.buffers, request.inputs + request.outputs)) {
        const auto dtype = static_cast<DType>(take(1)[0]);
        const auto rank = static_cast<std::size_t>(take(1)[0]);
        const Dimensions shape(take(rank));
        tensors.emplace_back(buffer, dtype, shape, Dimensions(take(rank)), memory);
    }
    const std::string_view device(request.device, request.device_bytes);
    const Plan plan =
        call_of({request.call, request.call_bytes})
            .plan(std::span(tensors).first(request.inputs), std::span(tensors).subspan(request.inputs),
                  device.empty() || request.gpu >= 0 ? std::nullopt : std::optional(parse_device(device)));
    Workspace workspace;
    if (request.allocate != nullptr && plan.workspace() > 0) {
        workspace = {request.allocate(request.allocator, plan.workspace()), plan.workspace()};
        if (workspace.data == nullptr) {
            throw Error("fused call: XLA has no memory for a workspace of " +
                        std::to_string(workspace.bytes) + " bytes");
        }
    }
    plan.run(request.stream, workspace);
}

} // namespace

const char* run_for_xla(const TileworkRequest* request) noexcept {
    try {
        run(*request);
        return nullptr;
    } catch (const std::exception& error) {
        thread_local std::string message;
        message = error.what();
        return message.c_str();
    }
}

} // namespace tilework::python
