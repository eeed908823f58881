// Survives a crash in a library call that only computes.
#pragma once

#include <functional>

namespace opsieve {

/// False if `work` raised SIGSEGV, SIGBUS, SIGFPE or SIGABRT. Its frames are then abandoned, so it must hold no lock,
/// and whatever it was changing must not be touched again. Anything that runs a model belongs in a worker instead.
bool completes_without_fault(const std::function<void()>& work);

}  // namespace opsieve
