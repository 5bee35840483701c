// The course of a subcommand that computes one tensor from files: plan, run, verify and write.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "arrays/array.hpp"
#include "commands/commands.hpp"
#include "tilework/plan.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

/// A call whose inputs are loaded.
class FileJob {
public:
    FileJob() = default;
    FileJob(const FileJob&) = delete;
    FileJob& operator=(const FileJob&) = delete;
    virtual ~FileJob() = default;

    [[nodiscard]] virtual std::string title() const = 0;
    /// What the plan writes, with the axes that its file has.
    [[nodiscard]] virtual const Array& output() const = 0;
    [[nodiscard]] virtual Plan plan(Device device) const = 0;
    /// `result` has the shape of `output()`.
    [[nodiscard]] virtual Verdict verdict_on(const Tensor& result, bool from_cpu) const = 0;
};

struct JobNames {
    const char* command;
    /// The output in a safetensors file, and in a message.
    const char* tensor;
    const char* result;
};

/// Calls `load` only once the destination is known to be good.
void run_file_job(const JobNames& names, const JobArguments& arguments, bool explain,
                  const std::function<std::unique_ptr<FileJob>()>& load);

} // namespace tilework::cli
