#include "support/fault_guard.h"

#include <csetjmp>
#include <csignal>
#include <memory>
#include <mutex>

namespace opsieve {
namespace {

sigjmp_buf*& landing() {
  static constinit thread_local sigjmp_buf* place = nullptr;
  return place;
}

void on_fault(int number) {
  if (landing() != nullptr) siglongjmp(*landing(), 1);
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}

void install_handlers() {
  struct sigaction action{};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) ::sigaction(number, &action, nullptr);
}

}  // namespace

bool completes_without_fault(const std::function<void()>& work) {
  static std::once_flag installed;
  std::call_once(installed, install_handlers);
  sigjmp_buf here;
  const std::unique_ptr<sigjmp_buf, void (*)(sigjmp_buf*)> disarm{landing() = &here,
                                                                  [](sigjmp_buf*) { landing() = nullptr; }};
  if (sigsetjmp(here, 0) != 0) return false;
  work();
  return true;
}

}  // namespace opsieve
