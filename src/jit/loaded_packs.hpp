// Where a GPU's binaries come from: the packs of $TILEWORK_PACK and `load_pack`, or else a compiler.
#pragma once

#include <string>

#include "jit/disk_cache.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::detail::jit {

bool has_packs();
bool is_packed(const std::string& source, const kernel::Target& target);
bool has_compiler(const kernel::Target& target);

/// With the vendor's compiler, whatever packs there are.
Binary compiled(const std::string& source, const kernel::Target& target);

/// Throws Unsupported, with what became of each pack, if neither has it.
Binary packed_or_compiled(const std::string& source, const kernel::Target& target);

} // namespace tilework::detail::jit
