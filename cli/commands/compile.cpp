// `tilework compile`: saves a plan's kernels for a GPU that need not be present.
#include <filesystem>
#include <iostream>
#include <list>

#include "commands/commands.hpp"
#include "commands/json_reports.hpp"
#include "commands/synthetic.hpp"
#include "files/output_file.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

std::vector<SavedKernel> compile_launches(const Plan& plan) {
    const Progress progress("compiling");
    std::vector<SavedKernel> launches;
    for (const CompiledKernel& kernel : plan.compile()) {
        const std::string stem = text("kernel", launches.size());
        const char* source_extension = kernel.binary_extension == ".hsaco" ? ".hip" : ".cu";
        launches.push_back({kernel, stem + source_extension, stem + kernel.binary_extension});
    }
    return launches;
}

void save(const std::filesystem::path& folder, const std::vector<SavedKernel>& launches,
          const std::string& description) {
    std::error_code error;
    create_directories(folder, error);
    if (error) {
        throw InvalidArgument(text("cannot make the folder ", folder.string(), ": ", error.message()));
    }
    // Nothing is replaced until everything is written, so a failure does not leave a mixture of old and new.
    std::list<OutputFile> files;
    for (const SavedKernel& launch : launches) {
        files.emplace_back(folder / launch.source_file).write(launch.kernel.source);
        files.emplace_back(folder / launch.binary_file).write(launch.kernel.binary);
    }
    files.emplace_back(folder / "launch.json").write(description);
    for (OutputFile& file : files) {
        file.commit();
    }
}

} // namespace

void run_compile(const CompileArguments& arguments) {
    const Choices& choices = arguments.recipe->common_choices();
    const std::unique_ptr<Synthetic> problem = arguments.recipe->make(DeviceKind::cuda);
    const Plan plan = problem->plan({}, {.target = arguments.target, .kernel = choices.kernel});
    if (choices.explain) {
        std::cout << to_string(plan) << '\n';
    }

    const std::vector<SavedKernel> launches = compile_launches(plan);
    save(arguments.folder, launches, launch_json(*problem, plan, launches));

    std::cout << problem->title() << ", for " << plan.target() << ": " << plan.kernel() << "\nwrote ";
    for (const SavedKernel& launch : launches) {
        std::cout << launch.source_file << ", " << launch.binary_file << ", ";
    }
    std::cout << "launch.json in " << arguments.folder << '\n';
}

} // namespace tilework::cli
