// Reads attention's masks, windows and lengths.
#include "attention.hpp"

#include "operator.hpp"
#include "tilework/attention.hpp"

namespace tilework::python {
namespace {

struct ForwardArguments {
    nb::handle q, k, v, mask, causal, scale, device, window, corner, return_lse, cu_seqlens_q, cu_seqlens_k,
        page_table, out, lse, kernel;
};

struct BackwardArguments {
    nb::handle d_out, q, k, v, o, lse, mask, causal, scale, device, window, corner, cu_seqlens_q,
        cu_seqlens_k, d_lse, out, kernel;
};

/// The items of a tuple or list of `count`.
std::vector<nb::object> read_items(const Argument& argument, std::size_t count, const char* accepted) {
    if (!is_sequence(argument.value)) {
        argument.refuse_type(accepted);
    }
    std::vector<nb::object> items;
    for (const nb::handle item : argument.value) {
        items.push_back(nb::borrow(item));
    }
    if (items.size() != count) {
        throw InvalidArgument(
            argument.message("has " + std::to_string(items.size()) + " items; it must be " + accepted));
    }
    return items;
}

/// As in PyTorch, a result has its heads inside its positions if the input that it is like has.
Order order_like(const Tensor& input, const Dimensions& shape) {
    const int heads = input.rank() - 3;
    const bool are_inside = heads >= 0 && input.shape()[heads] > 1 && input.shape()[heads + 1] > 1 &&
                            input.strides()[heads] > 0 && input.strides()[heads] < input.strides()[heads + 1];
    return are_inside ? Order{shape.size() - 3, 1} : Order{};
}

/// What the two directions share.
class AttentionReader : public OperatorCall<AttentionOptions> {
public:
    static nb::handle operands(const nb::tuple& /*values*/) { return nb::none(); }

protected:
    template <class Arguments>
    AttentionReader(const char* operation, const Arguments& given)
        : OperatorCall({operation, "q", given.q}, given), k_(call_.input("k", given.k)),
          v_(call_.input("v", given.v)) {
        read_mask(given.mask);
        read_diagonal(call_.argument("causal", given.causal), call_.argument("corner", given.corner));
        read_window(call_.argument("window", given.window));
        if (!given.scale.is_none()) {
            options_.scale = read_number(call_.argument("scale", given.scale));
        }
        options_.cu_seqlens_q = read_indices("cu_seqlens_q", given.cu_seqlens_q);
        options_.cu_seqlens_k = read_indices("cu_seqlens_k", given.cu_seqlens_k);
    }
    ~AttentionReader() = default;

    std::optional<Tensor> read_indices(std::string_view name, nb::handle value) {
        if (value.is_none()) {
            return std::nullopt;
        }
        Argument argument = call_.argument(name, value);
        argument.takes_int64 = true;
        argument.remedy = "it must be int32 or int64";
        return call_.borrow(argument, Access::read);
    }

    Tensor k_;
    Tensor v_;

private:
    void read_mask(nb::handle value) {
        if (value.is_none()) {
            return;
        }
        std::string_view type;
        Argument argument = call_.argument("mask", value);
        // It is a tensor whose elements mean nothing.
        if (is_instance_of(value, "torch.nn.attention.bias", "CausalBias")) {
            argument.refuse_type("an array; for this one, pass causal='top_left' or causal='bottom_right'");
        }
        argument.filter_type = &type;
        argument.remedy = "it must be bool, where True is seen, or floats that are added to the scores";
        const Tensor mask = call_.borrow(argument, Access::read);
        // Whether integers are to be added or to select would be a guess.
        if (is_integer(mask.dtype()) && type != "bool") {
            argument.refuse_elements(type.empty() ? name(mask.dtype()) : type);
        }
        options_.mask = mask;
    }

    void read_diagonal(const Argument& causal, const Argument& corner) {
        const bool names_corner = nb::isinstance<nb::str>(causal.value);
        options_.causal = names_corner || read_flag(causal);
        if (!names_corner && corner.value.is_none()) {
            return;
        }
        const Argument& naming = names_corner ? causal : corner;
        const std::string name(read_text(naming));
        if (name != "top_left" && name != "bottom_right") {
            throw InvalidArgument(
                naming.message("is '" + name + "'; a corner is 'top_left' or 'bottom_right'"));
        }
        if (!corner.value.is_none() && read_text(corner) != name) {
            throw InvalidArgument(causal.message("is '" + name + "', and corner is another"));
        }
        options_.corner = name == "top_left" ? Corner::top_left : Corner::bottom_right;
    }

    void read_window(const Argument& argument) {
        if (argument.value.is_none()) {
            return;
        }
        const auto reach = [&](nb::handle side) {
            return side.is_none() || (PyIndex_Check(side.ptr()) != 0 && as_number(side) == -1)
                       ? std::nullopt
                       : std::optional(read_count(call_.argument("window", side)));
        };
        if (PyIndex_Check(argument.value.ptr()) != 0) {
            options_.window_left = options_.window_right = reach(argument.value);
            return;
        }
        const auto sides = read_items(argument, 2, "an integer, or a pair (left, right) of integers or None");
        options_.window_left = reach(sides[0]);
        options_.window_right = reach(sides[1]);
    }
};

class Forward final : public AttentionReader {
public:
    static constexpr const char* operation = "attention";

    Forward(const nb::tuple& values, Output output) : Forward(unpack<ForwardArguments>(values), output) {}

private:
    Forward(const ForwardArguments& given, Output output)
        : AttentionReader(operation, given), o_(read_rest(given, output)) {}

    /// Returns the output.
    Tensor read_rest(const ForwardArguments& given, Output output) {
        options_.page_table = read_indices("page_table", given.page_table);
        const Tensor& q = call_.first();
        const Dimensions shape = attention_shape(q, k_, v_, options_);
        const Tensor o = (call_.*output)(given.out, shape, q.dtype(), order_like(q, shape));
        options_.lse = call_.optional_output("lse", given.lse);
        if (read_flag(call_.argument("return_lse", given.return_lse))) {
            options_.lse = (call_.*output)(given.lse, Dimensions(std::span(shape.begin(), shape.end() - 1)),
                                           q.dtype() == DType::f64 ? DType::f64 : DType::f32, {});
        }
        return o;
    }

    [[nodiscard]] Plan plan() const override { return plan_attention(call_.first(), k_, v_, o_, options_); }

    Tensor o_;
};

class Backward final : public AttentionReader {
public:
    static constexpr const char* operation = "attention_backward";

    Backward(const nb::tuple& values, Output output) : Backward(unpack<BackwardArguments>(values), output) {}

private:
    Backward(const BackwardArguments& given, Output output)
        : AttentionReader(operation, given), o_(call_.input("o", given.o)),
          gradients_(read_gradients(given, output)) {
        options_.lse = call_.input("lse", given.lse);
    }

    AttentionGradients read_gradients(const BackwardArguments& given, Output output) {
        const auto outs = given.out.is_none() ? std::vector<nb::object>(3, nb::none())
                                              : read_items(call_.argument("out", given.out), 3,
                                                           "three arrays, for q, k and v");
        const auto like = [&](const Tensor& input, const nb::object& out) {
            return (call_.*output)(out, input.shape(), input.dtype(), order_like(input, input.shape()));
        };
        return {like(call_.first(), outs[0]), like(k_, outs[1]), like(v_, outs[2]),
                call_.input("d_out", given.d_out), call_.optional_input("d_lse", given.d_lse)};
    }

    [[nodiscard]] Plan plan() const override {
        return plan_attention_backward(call_.first(), k_, v_, o_, gradients_, options_);
    }

    Tensor o_;
    AttentionGradients gradients_;
};

} // namespace

void bind_attention(nb::module_& module) {
    bind_operator<Forward>(module);
    bind_operator<Backward>(module);
}

} // namespace tilework::python
