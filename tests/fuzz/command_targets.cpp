// The fuzzer's targets among the command's parsers: tensor files and replayed lines.
#include <algorithm>
#include <array>
#include <optional>

#include "files/npy.hpp"
#include "files/safetensors.hpp"
#include "files/tensor_file.hpp"
#include "harness.hpp"
#include "replay/calls.hpp"

namespace tilework::fuzz {
namespace {

std::string_view bytes_of(const cli::Array& array) {
    return {reinterpret_cast<const char*>(array.memory().data()), array.memory().size()};
}

void require_within_memory(const cli::Array& array) {
    const Tensor& tensor = array.tensor();
    if (std::ranges::count(tensor.shape(), 0) > 0) {
        return;
    }
    std::int64_t last = 0;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        last += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
    }
    const std::int64_t before = static_cast<const std::byte*>(tensor.data()) - array.memory().data();
    require(before >= 0 &&
                before * 8 + (last + 1) * size_in_bits(tensor.dtype()) <= std::ssize(array.memory()) * 8,
            "a tensor lies within its memory");
}

std::optional<cli::Array> read_as(const char* file, std::string_view input, const char* suffix = "") {
    std::optional<cli::Array> array;
    accepts([&] { array = cli::read_tensor(file_with(file, input) + suffix); });
    if (array) {
        require(array->memory().size() <= input.size(), "a tensor is no larger than its file");
        require_within_memory(*array);
    }
    return array;
}

void require_to_read_back(const cli::Array& array, const std::string& header) {
    const cli::Array again = cli::read_tensor(file_with("again", header + std::string(bytes_of(array))));
    require(again.tensor().dtype() == array.tensor().dtype() &&
                again.tensor().shape() == array.tensor().shape() && bytes_of(again) == bytes_of(array),
            "a tensor that is written reads back the same");
}

/// The input's text up to its first zero byte, as a header after its length, and then the rest as data. A
/// header that changed its size would otherwise never get past the length.
std::string with_header_length(std::string_view input, std::size_t length_bytes) {
    const std::uint64_t length = std::min(input.find('\0'), input.size());
    return std::string(reinterpret_cast<const char*>(&length), length_bytes).append(input);
}

bool npy(std::string_view input) {
    const std::string contents =
        input.starts_with('{') ? std::string(cli::npy_magic) + '\1' + '\0' + with_header_length(input, 2)
                               : std::string(input);
    const std::optional<cli::Array> array = read_as("x.npy", contents);
    // The first bytes decide the format, and the other has types that this one lacks.
    if (array && contents.starts_with(cli::npy_magic)) {
        require_to_read_back(*array, cli::npy_header(array->tensor().dtype(), array->tensor().shape()));
    }
    return array.has_value();
}

bool safetensors(std::string_view input) {
    const unsigned choice = take_choice(input);
    const std::string contents = input.starts_with('{') ? with_header_length(input, 8) : std::string(input);
    const std::optional<cli::Array> array =
        read_as("x.safetensors", contents, choice % 2 == 1 ? ":weight" : "");
    if (array) {
        require_to_read_back(*array,
                             cli::safetensors_header(array->tensor().dtype(), array->tensor().shape(), "x"));
    }
    return array.has_value();
}

bool vectors(std::string_view input) {
    constexpr std::array files = {"x.fvecs",  "x.bvecs", "x.ivecs", "x.fbin",
                                  "x.f16bin", "x.u8bin", "x.i8bin", "x.ibin"};
    const char* file = files.at(take_choice(input) % files.size());
    return read_as(file, input).has_value();
}

bool replay(std::string_view input) {
    cli::Log log;
    accepts([&] { log = cli::read_commands(file_with("x.log", input)); });
    bool has_call = false;
    for (const cli::PastedCommand& command : log.commands) {
        cli::Calls calls;
        accepts([&] { calls = cli::calls_of(command, {}); });
        for (const auto& call : calls) {
            has_call = true;
            require(!call->title().empty() && !cli::identity_of(*call).empty() && call->operations() >= 0,
                    "a call can be reported");
            for (const cli::Slot& output : call->outputs()) {
                require(output.offset + output.bytes() <= call->bytes(), "an output lies within its block");
            }
        }
    }
    return has_call;
}

} // namespace

std::vector<Target> command_targets() {
    return {{"npy", npy}, {"safetensors", safetensors}, {"vectors", vectors}, {"replay", replay}};
}

} // namespace tilework::fuzz
