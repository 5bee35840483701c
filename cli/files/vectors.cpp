// Reads vector collections, and checks that their counts agree with the file's size.
#include "files/vectors.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

constexpr std::int64_t count_bytes = 4;

constexpr std::array<std::pair<std::string_view, VectorFormat>, 8> formats{{
    {".fvecs", {DType::f32, true}},
    {".bvecs", {DType::u8, true}},
    {".ivecs", {DType::i32, true}},
    {".fbin", {DType::f32, false}},
    {".f16bin", {DType::f16, false}},
    {".u8bin", {DType::u8, false}},
    {".i8bin", {DType::i8, false}},
    {".ibin", {DType::i32, false}},
}};

Array read_rows_with_lengths(InputFile& file, DType dtype) {
    const std::int64_t length = static_cast<std::int32_t>(file.read_integer(0, count_bytes));
    if (length < 1) {
        throw InvalidArgument(
            text("the first row claims ", length,
                 " elements, so the file is damaged or of another format than its name says"));
    }
    const std::int64_t element_bytes = size_in_bytes(dtype);
    const std::int64_t row_bytes = count_bytes + length * element_bytes;
    const auto size = static_cast<std::int64_t>(file.size());
    const std::int64_t rows = size / row_bytes;
    const Array whole = file.read_array(0, dtype, {rows, row_bytes / element_bytes}, Order::row_major);
    for (std::int64_t row = 1; row < rows; ++row) {
        std::int32_t claimed = 0;
        std::memcpy(&claimed, whole.memory().data() + row * row_bytes, sizeof claimed);
        if (claimed != length) {
            throw InvalidArgument(text("row ", row, " claims ", claimed, " elements, but row 0 has ", length,
                                       " of ", name(dtype),
                                       ". All rows must have one length, and the type that the "
                                       "extension names."));
        }
    }
    if (size % row_bytes != 0) {
        throw InvalidArgument(text("the file is truncated: it ends ", size % row_bytes, " bytes into row ",
                                   rows, ", which takes ", row_bytes, " for its ", length, " of ",
                                   name(dtype), ". Save or download it again."));
    }
    return whole.columns_from(count_bytes / element_bytes);
}

Array read_rows_after_counts(InputFile& file, DType dtype) {
    constexpr std::uint64_t header_bytes = 2 * count_bytes;
    const Dimensions shape{static_cast<std::int64_t>(file.read_integer(0, count_bytes)),
                           static_cast<std::int64_t>(file.read_integer(count_bytes, count_bytes))};
    const std::uint64_t stated = dense_bytes(dtype, shape);
    if (const std::uint64_t present = file.size() - header_bytes; present != stated) {
        throw InvalidArgument(text(present < stated ? "the file is truncated" : "the file is too long",
                                   ": its header says ", to_string(shape), ", which in ", name(dtype), " is ",
                                   stated, " bytes, but ", present,
                                   " follow. The extension must name the type, and a file that was cut on "
                                   "purpose needs its new number of rows in its first 4 bytes."));
    }
    return file.read_array(header_bytes, dtype, shape, Order::row_major);
}

} // namespace

std::optional<VectorFormat> vector_format(const std::string& path) {
    for (const auto& [extension, format] : formats) {
        if (lower_case(path).ends_with(extension)) {
            return format;
        }
    }
    return std::nullopt;
}

Array read_vectors(InputFile& file, const VectorFormat& format) {
    return format.length_in_each_row ? read_rows_with_lengths(file, format.dtype)
                                     : read_rows_after_counts(file, format.dtype);
}

} // namespace tilework::cli
