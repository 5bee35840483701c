// A wave's registers for one modelled instruction, filled an element at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/emu/amd_models.hpp"

namespace tilework::test {

/// A builtin without its prefix, and the codes that tell it its types.
struct Builtin {
    Builtin(const char* builtin) : name(builtin) {}
    Builtin(std::string builtin, int a = 0, int b = 0) : name(std::move(builtin)), a_code(a), b_code(b) {}

    std::string name;
    int a_code = 0;
    int b_code = 0;
};

inline std::optional<detail::emu::AmdMatrixModel> find_model(const Builtin& builtin,
                                                             const std::string& chip) {
    return detail::emu::find_amd_matrix_model("__builtin_amdgcn_" + builtin.name, chip, builtin.a_code,
                                              builtin.b_code);
}

struct Wave {
    static constexpr std::uint32_t scale_of_one = 127;

    detail::emu::AmdMatrixModel model;
    std::vector<std::uint32_t> a;
    std::vector<std::uint32_t> b;
    std::vector<std::uint32_t> sums;
    std::vector<std::uint32_t> a_scales;
    std::vector<std::uint32_t> b_scales;

    /// Every matrix starts at zero.
    Wave(const Builtin& builtin, const std::string& chip)
        : model(required(builtin, chip)), a(registers(model.operand_words())), b(a),
          sums(registers(model.accumulator_words())), a_scales(registers(1), scale_of_one),
          b_scales(a_scales) {}

    /// `matrix` is a, b or sums.
    void put(std::vector<std::uint32_t>& matrix, detail::emu::RegisterPosition at, std::uint64_t bits) const {
        const std::size_t word = index(matrix, at);
        matrix.at(word) |= static_cast<std::uint32_t>(bits) << (at.bit % 32);
        if (bits >> 32 != 0) {
            matrix.at(word + 1) = static_cast<std::uint32_t>(bits >> 32);
        }
    }

    template <class T>
    [[nodiscard]] T sum(detail::emu::RegisterPosition at = {0, 0}) const {
        T value;
        std::memcpy(&value, &sums.at(index(sums, at)), sizeof(T));
        return value;
    }

    std::optional<int> multiply() { return model.multiply({a, a_scales}, {b, b_scales}, sums); }

private:
    static detail::emu::AmdMatrixModel required(const Builtin& builtin, const std::string& chip) {
        if (const auto model = find_model(builtin, chip)) {
            return *model;
        }
        throw std::invalid_argument(chip + " has no model of " + builtin.name);
    }

    [[nodiscard]] std::size_t registers(int per_lane) const {
        return static_cast<std::size_t>(per_lane) * model.wave_size();
    }

    [[nodiscard]] std::size_t index(const std::vector<std::uint32_t>& matrix,
                                    detail::emu::RegisterPosition at) const {
        return at.lane * (matrix.size() / model.wave_size()) + at.bit / 32;
    }
};

} // namespace tilework::test
