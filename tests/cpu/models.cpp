// The instruction sets that the tests run.
#include "cpu/job.hpp"

namespace tilework::cpu_test {

const std::vector<detail::cpu::InstructionSet>& sets_under_test() {
    static const std::vector sets(detail::cpu::instruction_sets().begin(),
                                  detail::cpu::instruction_sets().end());
    return sets;
}

} // namespace tilework::cpu_test
