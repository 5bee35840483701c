// `tilework pack`: compiles the kernels of recorded runs for GPUs that need not be present.
#include <iostream>

#include "commands/commands.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/tuning.hpp"

namespace tilework::cli {

void run_pack(const PackArguments& arguments) {
    StagedProgress progress;
    const PackSummary summary =
        compile_pack(arguments.recordings, arguments.targets, arguments.output, std::ref(progress));
    progress.clear();
    for (const std::string& reason : summary.left_out) {
        std::cerr << "tilework: left out: " << reason << '\n';
    }
    std::cout << "wrote " << arguments.output << " (" << format_bytes(summary.bytes)
              << "); problems: " << summary.problems << ", kernels: " << summary.kernels << '\n';
}

} // namespace tilework::cli
