// `tilework distance` and `tilework knn`: distances between the rows of files, and the nearest of them.
#include <iostream>

#include "commands/choices.hpp"
#include "commands/commands.hpp"
#include "commands/device_choice.hpp"
#include "commands/distance_call.hpp"
#include "commands/inputs.hpp"
#include "files/tensor_file.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/error.hpp"
#include "verify/distance_reference.hpp"
#include "verify/neighbour_reference.hpp"

namespace tilework::cli {
namespace {

Tensor read_rows(Inputs& inputs, const std::string& argument, const DistanceChoices& choices) {
    const Tensor rows = inputs.read_as(argument, parse_optional_dtype(choices.dtype));
    if (rows.rank() != 2) {
        throw InvalidArgument(text(argument, " is ", to_string(rows.shape()),
                                   "; it must be a matrix with a row for each point. Reshape it: x.reshape(",
                                   rows.rank() < 2 ? "1, -1) for one point" : "len(x), -1)"));
    }
    if (const DType dtype = rows.dtype(); !is_wide_float(dtype) && dtype != DType::i8 && dtype != DType::u8) {
        throw InvalidArgument(text("the rows of ", argument, " are ", name(dtype),
                                   "; choose f64, f32, f16, bf16, i8 or u8 with --dtype"));
    }
    return rows;
}

/// The inputs that the arguments name, and what is done with them.
class Job {
public:
    explicit Job(const DistanceArguments& arguments)
        : arguments_(arguments), options_(options_of(arguments.choices)),
          x_(read_rows(inputs_, arguments.x, arguments.choices)),
          y_(arguments.y.empty() ? x_ : read_rows(inputs_, arguments.y, arguments.choices)) {
        if (x_.dtype() != y_.dtype()) {
            throw InvalidArgument(text(arguments.x, " is ", name(x_.dtype()), " and ", arguments.y, " is ",
                                       name(y_.dtype()), "; choose one type for both with --dtype"));
        }
        if (x_.shape()[1] != y_.shape()[1]) {
            throw InvalidArgument(text(arguments.x, " is ", to_string(x_.shape()), " and ", arguments.y,
                                       " is ", to_string(y_.shape()), "; their rows must have one length"));
        }
        options_.device_memory = parse_bytes(arguments.device_memory, "--device-memory");
        if (!arguments.filter.empty()) {
            options_.filter = {Filter::Kind::mask, read_mask(arguments.filter)};
        }
    }

    [[nodiscard]] DType dtype() const { return distance_dtype(x_.dtype()); }
    [[nodiscard]] Dimensions shape() const {
        return {x_.shape()[0], searches() ? arguments_.neighbours : y_.shape()[0]};
    }

    /// Prints the plan. The outputs get no memory, for they may be larger than the host's.
    void explain() const {
        // No process has memory this high, so these overlap no input.
        constexpr std::uintptr_t unallocated = std::uintptr_t{1} << 60U;
        const Tensor distances(reinterpret_cast<void*>(unallocated), dtype(), shape());
        const Tensor indices(reinterpret_cast<void*>(2 * unallocated), DType::i64, shape());
        DistanceCall call{x_, y_, distances, searches() ? std::optional(indices) : std::nullopt, options_};
        place(call);
    }

    /// Plans and runs, and as the arguments ask explains and verifies.
    void run(const Array& distances, const std::optional<Array>& indices) const {
        DistanceCall call{x_, y_, distances.tensor(),
                          indices ? std::optional(indices->tensor()) : std::nullopt, options_};
        place(call);
        // A large file is not worth writing twice unless something will look for the poison.
        if (arguments_.verify) {
            distances.poison();
            indices.value_or(distances).poison();
        }
        run_with_progress(call);
        if (arguments_.verify) {
            report(indices ? neighbours().judge(indices->tensor(), distances.tensor())
                           : judge(distances.tensor(), distance_reference(x_, y_, options_)),
                   call.plan().kernel());
        }
    }

    /// Verifies a file of distances, or for a search one of indices.
    void check(const std::string& argument) const {
        const Array file = read_tensor(argument);
        const Tensor& result = file.tensor();
        if (result.shape() != shape() || is_integer(result.dtype()) != searches()) {
            throw InvalidArgument(text(argument, " is ", shape_and_type(result), ", but the result is ",
                                       to_string(shape()),
                                       searches() ? " integers" : " floating-point numbers"));
        }
        report(searches() ? neighbours().judge(result, std::nullopt)
                          : judge(result, distance_reference(x_, y_, options_)),
               argument);
    }

private:
    [[nodiscard]] bool searches() const { return arguments_.neighbours > 0; }
    [[nodiscard]] NeighbourReference neighbours() const { return {x_, y_, arguments_.neighbours, options_}; }

    /// Gives the call its device, and says what will run there.
    void place(DistanceCall& call) const {
        const DeviceInfo device = choose_device(arguments_.device, [&](const DeviceInfo& candidate) {
            call.options.device = candidate.device;
            call.plan().prepare();
        });
        const Plan plan = call.plan();
        std::cout << (searches() ? "knn" : "distance") << " by " << metric_title(options_) << " from "
                  << shape_and_type(x_) << " to " << shape_and_type(y_) << " on " << device_title(device)
                  << ": " << plan.kernel() << '\n';
        if (arguments_.choices.explain) {
            std::cout << to_string(plan) << '\n';
        }
    }

    Tensor read_mask(const std::string& argument) {
        const Tensor mask = inputs_.read_as(argument, std::nullopt);
        const Dimensions each{y_.shape()[0]};
        const Dimensions both{x_.shape()[0], y_.shape()[0]};
        if (mask.dtype() != DType::u8 || (mask.shape() != each && mask.shape() != both)) {
            throw InvalidArgument(text("the filter ", argument, " is ", shape_and_type(mask), "; it must be ",
                                       to_string(each), " or ", to_string(both),
                                       " of bool or u8, with 0 for each row to leave out"));
        }
        return mask;
    }

    void run_with_progress(DistanceCall call) const {
        constexpr int steps = 100;
        Progress progress(searches() ? "searching" : "computing distances", steps);
        call.options.progress = [&](double share) { progress.reach(static_cast<int>(share * steps)); };
        call.plan().run();
    }

    static void report(const Verdict& verdict, const std::string& subject) {
        require_passed(verdict, subject);
        std::cout << "verified " << verdict.summary << '\n';
    }

    const DistanceArguments& arguments_;
    Inputs inputs_{std::nullopt};
    DistanceOptions options_;
    Tensor x_;
    Tensor y_;
};

/// An output that is computed straight into its file, or into memory if no file is wanted.
class Output {
public:
    Output(const std::string& argument, const char* tensor_name) : argument_(argument) {
        if (!argument.empty()) {
            destination_.emplace(argument, tensor_name);
        }
    }

    [[nodiscard]] bool shares_file_with(const Output& other) const {
        return destination_ && other.destination_ && destination_->is_same_file(*other.destination_);
    }

    Array allocate(DType dtype, const Dimensions& shape) {
        Array array = destination_ ? destination_->map(file_.emplace(destination_->path()), dtype, shape)
                                   : Array(dtype, shape);
        contents_ = shape_and_type(array.tensor());
        return array;
    }

    void flush() {
        if (file_) {
            const Progress progress("writing");
            file_->flush();
        }
    }

    void commit() {
        if (file_) {
            file_->commit();
            std::cout << "wrote " << contents_ << " to " << argument_ << '\n';
        }
    }

private:
    std::string argument_;
    std::string contents_;
    std::optional<TensorDestination> destination_;
    std::optional<OutputFile> file_;
};

} // namespace

void run_distance(const DistanceArguments& arguments) {
    const bool searches = arguments.neighbours > 0;
    const bool runs = !arguments.output.empty() || !arguments.distances.empty() || arguments.verify;
    if (!runs && !arguments.choices.explain && arguments.check.empty()) {
        throw InvalidArgument(
            text(searches ? "knn" : "distance",
                 ": give -o FILE for the result, or one of --verify, --explain and --check"));
    }
    Output indices(searches ? arguments.output : "", "indices");
    Output distances(searches ? arguments.distances : arguments.output, "distances");
    if (indices.shares_file_with(distances)) {
        throw InvalidArgument("knn: -o and --distances name the same file; each needs one of its own");
    }
    const Job job(arguments);
    if (!arguments.check.empty()) {
        job.check(arguments.check);
        return;
    }
    if (!runs) {
        job.explain();
        return;
    }

    job.run(distances.allocate(job.dtype(), job.shape()),
            searches ? std::optional(indices.allocate(DType::i64, job.shape())) : std::nullopt);
    // Neither file is replaced until both are on the disk.
    indices.flush();
    distances.flush();
    indices.commit();
    distances.commit();
}

} // namespace tilework::cli
