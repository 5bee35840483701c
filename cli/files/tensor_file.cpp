// Tensors as the command line names them: `file.npy`, `file.safetensors:name` or `file.fvecs`.
#include "files/tensor_file.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "files/npy.hpp"
#include "files/safetensors.hpp"
#include "files/vectors.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view npy_extension = ".npy";
constexpr std::string_view safetensors_extension = ".safetensors";

struct Location {
    std::string path;
    std::string tensor_name;
};

bool is_file(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
}

/// Paths and names may both hold colons, so the path is the longest start of the argument that `is_path`.
template <class Predicate>
Location split(const std::string& argument, const Predicate& is_path) {
    for (auto end = argument.size(); end != 0 && end != std::string::npos;
         end = argument.rfind(':', end - 1)) {
        if (is_path(argument.substr(0, end))) {
            return {argument.substr(0, end), argument.substr(std::min(end + 1, argument.size()))};
        }
    }
    return {argument, ""};
}

/// The format has no magic string, but the high half of its header's length is zero and JSON follows.
bool starts_like_safetensors(std::string_view start) {
    constexpr std::size_t high_half = 4;
    return start.size() > high_half && start.substr(high_half).starts_with("\0\0\0\0{"sv);
}

bool starts_like_text(std::string_view start) {
    const bool utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
    return utf16 || std::ranges::all_of(start, [](unsigned char c) { return c >= '\t'; });
}

/// What a file that cannot be read is instead, and how to convert it.
const char* diagnose(const std::string& path, std::string_view start) {
    // A length and an empty header.
    constexpr std::size_t shortest_file = 10;
    if (start.empty()) {
        return "the file is empty";
    }
    if (start.size() < shortest_file &&
        (npy_magic.starts_with(start) || lower_case(path).ends_with(safetensors_extension))) {
        return "the file is truncated within its first bytes. Save or download it again.";
    }
    if (start.starts_with("PK\x03\x04") && start.find(npy_extension) != std::string_view::npos) {
        return "this is an .npz archive. Unzip it, and name one of the .npy files in it.";
    }
    if (start.starts_with("PK\x03\x04")) {
        return "this is a zip archive, such as torch.save writes. "
               "Save the tensors with safetensors.torch.save_file instead.";
    }
    if (start.starts_with('\x80')) {
        return "this is a Python pickle. Load it in Python, and save the array with numpy.save.";
    }
    if (start.starts_with("\x1f\x8b")) {
        return "the file is compressed. Unpack it with gunzip.";
    }
    if (start.starts_with("version https://git-lfs")) {
        return "this is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`.";
    }
    if (starts_like_text(start)) {
        return "this is text, not .npy or safetensors. "
               "Convert CSV with numpy.save('x.npy', numpy.loadtxt('x.csv', delimiter=','))";
    }
    return "this is neither .npy nor safetensors, nor named like .fvecs, .bvecs or .fbin. "
           "Save the array with numpy.save.";
}

/// A count of rows or of elements can look like any short magic string, but not like these.
bool may_be_vectors(std::string_view start) {
    constexpr std::string_view named_gzip = "\x1f\x8b\x08\x08";
    const bool is_text = start.size() >= sizeof(std::uint64_t) &&
                         std::ranges::all_of(start, [](unsigned char c) { return c >= '\t'; });
    return !start.empty() && !is_text && !start.starts_with(named_gzip);
}

Array read_location(const Location& location) {
    // Enough to reach the name of a zip archive's first member.
    constexpr std::uint64_t telling_bytes = 256;
    InputFile file(location.path);
    const std::string start = file.read_text(0, std::min(file.size(), telling_bytes), "header");
    const auto refuse_name = [&] {
        if (!location.tensor_name.empty()) {
            throw InvalidArgument(
                text("this file holds one array with no name; leave out :", location.tensor_name));
        }
    };
    if (start.starts_with(npy_magic)) {
        refuse_name();
        return read_npy(file);
    }
    if (const std::optional<VectorFormat> format = vector_format(location.path);
        format && may_be_vectors(start)) {
        refuse_name();
        return read_vectors(file, *format);
    }
    if (starts_like_safetensors(start)) {
        return read_safetensors(file, location.tensor_name);
    }
    throw InvalidArgument(diagnose(location.path, start));
}

/// `-o model.safetensors:y` reads as if it added a tensor, but it would replace the model.
void refuse_to_drop_tensors(const Location& location) {
    std::vector<std::string> names;
    try {
        InputFile file(location.path);
        names = list_safetensors(file);
    } catch (const InvalidArgument&) {
        // A file that is absent or damaged has no tensors to lose.
        return;
    }
    std::erase(names, location.tensor_name);
    if (!names.empty()) {
        throw InvalidArgument(text(location.path, " holds other tensors, such as ", quote(names.front()),
                                   ", and the output would replace the whole file. Write to a new file."));
    }
}

} // namespace

Array read_tensor(const std::string& argument) {
    const Location location = split(argument, is_file);
    try {
        return read_location(location);
    } catch (const InvalidArgument& error) {
        throw InvalidArgument(text(location.path, ": ", error.what()));
    }
}

TensorDestination::TensorDestination(const std::string& argument, std::string default_name)
    : tensor_name_(std::move(default_name)) {
    const Location location = split(argument, [](const std::string& path) {
        return lower_case(path).ends_with(npy_extension) || lower_case(path).ends_with(safetensors_extension);
    });
    path_ = location.path;
    const bool named = !location.tensor_name.empty();
    if (!lower_case(path_).ends_with(safetensors_extension) &&
        (named || !lower_case(path_).ends_with(npy_extension))) {
        throw InvalidArgument(
            text("the output ", argument, " must be FILE.npy, FILE.safetensors or FILE.safetensors:NAME"));
    }
    if (named) {
        refuse_to_drop_tensors(location);
        tensor_name_ = location.tensor_name;
    }
    const OutputFile trial(path_);
}

void TensorDestination::write(const Array& array) const {
    const DType own = array.tensor().dtype();
    const DType dtype = is_npy() && (own == DType::bf16 || is_fp8(own)) ? DType::f32 : own;
    OutputFile file(path_);
    file.write(header(dtype, array.tensor().shape()));
    file.write(array.converted_to(dtype));
    file.commit();
}

Array TensorDestination::map(OutputFile& output, DType dtype, const Dimensions& shape) const {
    output.write(header(dtype, shape));
    return output.append_mapped(dtype, shape);
}

bool TensorDestination::is_same_file(const TensorDestination& other) const {
    namespace fs = std::filesystem;
    return fs::weakly_canonical(fs::absolute(path_)) == fs::weakly_canonical(fs::absolute(other.path_));
}

bool TensorDestination::is_npy() const {
    return lower_case(path_).ends_with(npy_extension);
}

std::string TensorDestination::header(DType dtype, const Dimensions& shape) const {
    return is_npy() ? npy_header(dtype, shape) : safetensors_header(dtype, shape, tensor_name_);
}

} // namespace tilework::cli
