// NumPy's .npy format: a magic string, a version, a Python dictionary and the elements.
#include "files/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// The most that version 1 can hold. Only structured types, which are refused anyway, need more.
constexpr std::size_t max_header_bytes = 65535;

struct TypeCode {
    std::string_view code;
    DType dtype;
};

constexpr std::array<TypeCode, 8> type_codes{{
    {"f8", DType::f64},
    {"f4", DType::f32},
    {"f2", DType::f16},
    {"i8", DType::i64},
    {"i4", DType::i32},
    {"i1", DType::i8},
    {"u1", DType::u8},
    {"b1", DType::u8},
}};

struct Header {
    std::string_view type;
    Order order;
    Dimensions shape;
};

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }` with any spacing and order of keys.
class HeaderParser {
public:
    explicit HeaderParser(std::string_view header) : rest_(header) {}

    Header parse() {
        std::optional<std::string_view> type;
        std::optional<Order> order;
        std::optional<Dimensions> shape;
        expect("{");
        each_item_until("}", [&] {
            const std::string_view key = parse_string();
            expect(":");
            if (key == "descr") {
                type = parse_type();
            } else if (key == "fortran_order") {
                order = parse_boolean() ? Order::column_major : Order::row_major;
            } else if (key == "shape") {
                shape = parse_shape();
            } else {
                throw InvalidArgument(text("the .npy header is damaged: ", quote(key), " is no key of it"));
            }
        });
        if (!type || !order || !shape) {
            throw InvalidArgument("the .npy header is damaged: it lacks descr, fortran_order or shape");
        }
        return {*type, *order, *shape};
    }

private:
    template <class ParseItem>
    void each_item_until(std::string_view closing, const ParseItem& parse_item) {
        while (!accept(closing)) {
            parse_item();
            if (!accept(",")) {
                expect(closing);
                return;
            }
        }
    }

    std::string_view parse_type() {
        if (accept("[")) {
            throw InvalidArgument("this is a structured array; save one field: numpy.save(path, x['field'])");
        }
        return parse_string();
    }

    std::string_view parse_string() {
        const bool single = accept("'");
        if (!single && !accept("\"")) {
            fail("a string");
        }
        const std::string_view closing = single ? "'" : "\"";
        const std::string_view contents = rest_.substr(0, rest_.find(closing));
        rest_.remove_prefix(contents.size());
        expect(closing);
        return contents;
    }

    bool parse_boolean() {
        const bool value = accept("True");
        if (!value && !accept("False")) {
            fail("True or False");
        }
        return value;
    }

    Dimensions parse_shape() {
        Dimensions shape;
        expect("(");
        each_item_until(")", [&] {
            std::int64_t extent = 0;
            const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), extent);
            if (error != std::errc{} || extent < 0) {
                fail("an extent");
            }
            rest_ = {end, rest_.end()};
            // Python 2 marked long integers.
            accept("L");
            append_extent(shape, extent);
        });
        return shape;
    }

    bool accept(std::string_view token) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        const bool found = rest_.starts_with(token);
        rest_.remove_prefix(found ? token.size() : 0);
        return found;
    }

    void expect(std::string_view token) {
        if (!accept(token)) {
            fail(token);
        }
    }

    [[noreturn]] void fail(std::string_view expected) const {
        constexpr std::size_t context = 24;
        throw InvalidArgument(
            text("the .npy header is damaged: expected ", expected, " at ", quote(rest_.substr(0, context))));
    }

    std::string_view rest_;
};

/// `type` is a byte order and a code, such as "<f4".
DType element_type(std::string_view type) {
    const std::string_view code = type.substr(std::min(type.find_first_not_of("<>=|"), type.size()));
    if (const auto known = std::ranges::find(type_codes, code, &TypeCode::code); known != type_codes.end()) {
        return known->dtype;
    }
    if (code == "V2") {
        throw InvalidArgument(
            "the elements are 2 bytes of no stated type, which is how NumPy saves bfloat16. "
            "Save as .safetensors, or save x.astype(numpy.float32) and pass --dtype bf16.");
    }
    if (code == "V1" || code == "f1") {
        throw InvalidArgument(
            "the elements are 1 byte of no stated type, which is how NumPy saves FP8 and 4-bit types. "
            "Save as .safetensors, or save x.astype(numpy.float32) and name the type with --dtype.");
    }
    throw InvalidArgument(
        text("the element type ", quote(type), code == "O" ? " (pickled objects)" : "",
             " is not one of float64, float32, float16, int64, int32, int8, uint8 and bool. "
             "Convert it: numpy.save(path, x.astype(numpy.float32))"));
}

Array with_bytes_swapped(const Array& array, Order order) {
    Array swapped(array.tensor().dtype(), array.tensor().shape(), order);
    const auto width = static_cast<std::size_t>(size_in_bytes(array.tensor().dtype()));
    for (std::size_t offset = 0; offset < array.memory().size(); offset += width) {
        std::ranges::reverse_copy(array.memory().subspan(offset, width), swapped.memory().data() + offset);
    }
    return swapped;
}

} // namespace

Array read_npy(InputFile& file) {
    const std::uint64_t major = file.read_integer(npy_magic.size(), 1);
    if (major < 1 || major > 3) {
        throw InvalidArgument(text("this is .npy version ", major, "; versions 1 to 3 can be read"));
    }
    const std::size_t length_offset = npy_magic.size() + 2;
    const std::size_t length_bytes = major == 1 ? 2 : 4;
    const std::uint64_t length = file.read_integer(length_offset, length_bytes);
    if (length > max_header_bytes) {
        throw InvalidArgument(text("the header claims ", length, " bytes; the limit is ", max_header_bytes));
    }
    const std::string dictionary = file.read_text(length_offset + length_bytes, length, "header");
    const Header header = HeaderParser(dictionary).parse();

    const std::uint64_t data_offset = length_offset + length_bytes + length;
    const Array array = file.read_array(data_offset, element_type(header.type), header.shape, header.order);
    if (const std::uint64_t surplus = file.size() - data_offset - array.memory().size(); surplus != 0) {
        throw InvalidArgument(text(surplus,
                                   " bytes follow the array, so the file is damaged or holds several. "
                                   "Save each array to a file of its own."));
    }
    return header.type.starts_with('>') ? with_bytes_swapped(array, header.order) : array;
}

std::string npy_header(DType dtype, const Dimensions& shape) {
    const auto type = std::ranges::find(type_codes, dtype, &TypeCode::dtype);
    if (type == type_codes.end()) {
        throw Unsupported(text(".npy cannot hold ", name(dtype)));
    }
    std::string dictionary = text("{'descr': '<", type->code, "', 'fortran_order': False, 'shape': (");
    for (const std::int64_t extent : shape) {
        dictionary += text(extent, ", ");
    }
    dictionary += "), }";

    // The format pads the header with spaces and a newline, so that the data starts on a multiple of 64.
    constexpr std::size_t alignment = 64;
    constexpr std::size_t preamble_bytes = npy_magic.size() + 4;
    dictionary.append(alignment - 1 - (preamble_bytes + dictionary.size()) % alignment, ' ');
    dictionary += '\n';

    const std::string version_and_length{1, 0, static_cast<char>(dictionary.size() & 0xffU),
                                         static_cast<char>(dictionary.size() >> 8U)};
    return text(npy_magic, version_and_length, dictionary);
}

} // namespace tilework::cli
