// The safetensors format: the length of a JSON header, the header, and the tensors' bytes.
#include "files/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include <nlohmann/json.hpp>

#include "files/nearest_names.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

using nlohmann::json;

constexpr std::size_t length_bytes = 8;
/// Room for over 100,000 tensors.
constexpr std::size_t max_json_bytes = std::size_t{16} << 20U;
/// The format needs three levels, and about ten values for a tensor.
constexpr int max_json_levels = 16;
constexpr std::size_t max_json_values = std::size_t{1} << 21U;
constexpr const char* metadata_key = "__metadata__";

struct TypeLabel {
    std::string_view code;
    DType dtype;
};

constexpr std::array<TypeLabel, 15> type_labels{{
    {"F64", DType::f64},
    {"F32", DType::f32},
    {"F16", DType::f16},
    {"BF16", DType::bf16},
    {"F8_E4M3", DType::e4m3},
    {"F8_E5M2", DType::e5m2},
    {"F8_E4M3FNUZ", DType::e4m3fnuz},
    {"F8_E5M2FNUZ", DType::e5m2fnuz},
    {"F8_E8M0", DType::e8m0},
    {"F4", DType::e2m1},
    {"I64", DType::i64},
    {"I32", DType::i32},
    {"I8", DType::i8},
    {"U8", DType::u8},
    {"BOOL", DType::u8},
}};

struct JsonHeader {
    json tensors;
    std::uint64_t data_offset;
};

[[noreturn]] void damaged(const std::string& cause) {
    throw InvalidArgument(text("the safetensors header is damaged: ", cause));
}

/// A parsed value takes up to a hundred times the bytes of its text, so values are counted beforehand.
void require_modest_structure(std::string_view header) {
    int levels = 0;
    std::size_t values = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < header.size(); ++at) {
        const char c = header[at];
        if (in_string || c == '"') {
            at += c == '\\' ? 1 : 0;
            in_string = in_string != (c == '"');
            continue;
        }
        const bool opens = c == '[' || c == '{';
        levels += opens ? 1 : c == ']' || c == '}' ? -1 : 0;
        values += opens || c == ',' ? 1 : 0;
        if (levels > max_json_levels) {
            damaged(text("it is nested too deeply; the limit is ", max_json_levels, " levels"));
        }
        if (values > max_json_values) {
            throw InvalidArgument(text("the header holds too much; the limit is ", max_json_values,
                                       " values. Save the tensors in several files."));
        }
    }
}

JsonHeader read_header(InputFile& file) {
    const std::uint64_t length = file.read_integer(0, length_bytes);
    if (length > max_json_bytes) {
        throw InvalidArgument(
            text("the header claims ", length, " bytes; the limit is ", format_bytes(max_json_bytes)));
    }
    const std::string header = file.read_text(length_bytes, length, "header");
    require_modest_structure(header);
    json tensors = json::parse(header, nullptr, false);
    if (!tensors.is_object()) {
        damaged("it is not a JSON object");
    }
    tensors.erase(metadata_key);
    return {std::move(tensors), length_bytes + length};
}

std::vector<std::string> names_in(const JsonHeader& header) {
    std::vector<std::string> names;
    for (const auto& entry : header.tensors.items()) {
        names.push_back(entry.key());
    }
    return names;
}

const json& find_entry(const JsonHeader& header, const std::string& tensor_name) {
    if (header.tensors.contains(tensor_name)) {
        return header.tensors[tensor_name];
    }
    if (header.tensors.empty()) {
        throw InvalidArgument("the file holds no tensors");
    }
    if (!tensor_name.empty()) {
        throw InvalidArgument(text("there is no tensor ", quote(tensor_name), ". The nearest names are ",
                                   nearest_names(names_in(header), tensor_name)));
    }
    if (header.tensors.size() > 1) {
        throw InvalidArgument(text("the file holds ", header.tensors.size(), " tensors, such as ",
                                   nearest_names(names_in(header), ""), ". Choose one with FILE:NAME."));
    }
    return header.tensors.front();
}

std::vector<std::int64_t> read_sizes(const json& entry, const char* key) {
    if (!entry.contains(key) || !entry[key].is_array()) {
        damaged(text("the tensor has no list called ", key));
    }
    std::vector<std::int64_t> sizes;
    for (const json& size : entry[key]) {
        if (!size.is_number_unsigned() ||
            size.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) {
            damaged(text(key, " must hold whole numbers from 0 to 2^63 - 1"));
        }
        sizes.push_back(size.get<std::int64_t>());
    }
    return sizes;
}

DType element_type(const json& entry) {
    if (!entry.contains("dtype") || !entry["dtype"].is_string()) {
        damaged("the tensor has no dtype");
    }
    const auto code = entry["dtype"].get<std::string>();
    const auto known = std::ranges::find(type_labels, code, &TypeLabel::code);
    if (known == type_labels.end()) {
        std::string codes;
        for (const TypeLabel& type : type_labels) {
            codes += text(codes.empty() ? "" : ", ", type.code);
        }
        throw InvalidArgument(text("the element type ", quote(code), " is not one of ", codes,
                                   ". Convert the tensor, in PyTorch with x.float(), and save it again."));
    }
    return known->dtype;
}

} // namespace

Array read_safetensors(InputFile& file, const std::string& tensor_name) {
    const JsonHeader header = read_header(file);
    const json& entry = find_entry(header, tensor_name);
    const DType dtype = element_type(entry);
    Dimensions shape;
    for (const std::int64_t extent : read_sizes(entry, "shape")) {
        append_extent(shape, extent);
    }
    const std::vector<std::int64_t> range = read_sizes(entry, "data_offsets");
    const auto bytes = static_cast<std::int64_t>(dense_bytes(dtype, shape));
    if (range.size() != 2 || range[1] - range[0] != bytes) {
        damaged(text("data_offsets must span the ", bytes, " bytes of ", to_string(shape), ' ', name(dtype)));
    }
    const std::uint64_t offset = header.data_offset + static_cast<std::uint64_t>(range[0]);
    return file.read_array(offset, dtype, shape, Order::row_major);
}

std::vector<std::string> list_safetensors(InputFile& file) {
    return names_in(read_header(file));
}

std::string safetensors_header(DType dtype, const Dimensions& shape, const std::string& tensor_name) {
    const auto type = std::ranges::find(type_labels, dtype, &TypeLabel::dtype);
    if (type == type_labels.end()) {
        throw Unsupported(text("safetensors cannot hold ", name(dtype)));
    }
    if (tensor_name == metadata_key) {
        throw InvalidArgument(text("safetensors reserves the name ", metadata_key, "; choose another"));
    }
    json tensors;
    tensors[tensor_name] = {
        {"dtype", type->code},
        {"shape", std::vector(shape.begin(), shape.end())},
        {"data_offsets", {0, dense_bytes(dtype, shape)}},
    };
    std::string header = tensors.dump(-1, ' ', false, json::error_handler_t::replace);
    // Readers that map the file need the data aligned to its elements.
    header.append(-header.size() % sizeof(double), ' ');

    const auto length = std::bit_cast<std::array<char, length_bytes>>(std::uint64_t{header.size()});
    return std::string(length.data(), length.size()) + header;
}

} // namespace tilework::cli
