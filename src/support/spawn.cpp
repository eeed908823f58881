#include "support/spawn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "support/error.h"
#include "support/files.h"

namespace opsieve {
namespace {

/// The parent-death signal fires when the forking *thread* ends, so all forks happen on one that never does.
class ForkThread {
 public:
  static int run(std::packaged_task<int()> task) {
    static auto* const thread = new ForkThread;  // NOLINT(*-owning-memory): must outlive static destructors
    auto result = task.get_future();
    {
      const std::scoped_lock lock{thread->mutex_};
      thread->tasks_.push_back(std::move(task));
    }
    thread->ready_.notify_one();
    return result.get();
  }

 private:
  ForkThread() {
    std::thread([this] { serve(); }).detach();
  }

  [[noreturn]] void serve() {
    std::unique_lock lock{mutex_};
    while (true) {
      ready_.wait(lock, [this] { return !tasks_.empty(); });
      tasks_.front()();
      tasks_.pop_front();
    }
  }

  std::mutex mutex_;
  std::condition_variable ready_;
  std::deque<std::packaged_task<int()>> tasks_;
};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Runs between fork and exec, so it makes system calls only.
[[noreturn]] void become(char* const* arguments, char* const* environment, std::span<int> descriptors, int parent,
                         int errors) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (::getppid() != parent) ::_exit(127);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  (void)std::signal(SIGPIPE, SIG_DFL);
  // Move everything out of the way first, since a source may sit on another's target.
  const auto count = static_cast<int>(descriptors.size());
  errors = ::fcntl(errors, F_DUPFD_CLOEXEC, count);
  for (int& source : descriptors) source = ::fcntl(source, F_DUPFD_CLOEXEC, count);
  for (int target = 0; const int source : descriptors) ::dup2(source, target++);
  ::execvpe(arguments[0], arguments, environment);
  const int error = errno;
  std::ignore = ::write(errors, &error, sizeof error);
  ::_exit(127);
}

}  // namespace

int spawn(const Command& command, const std::vector<int>& descriptors) {
  auto environment = command.overrides;
  const auto add_if_unset = [&](std::string_view entry) {
    const auto name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(environment, [=](const auto& known) { return known.starts_with(name); }))
      environment.emplace_back(entry);
  };
  for (char* const* entry = environ; *entry != nullptr; ++entry) add_if_unset(*entry);
  std::ranges::for_each(command.defaults, add_if_unset);
  auto words = command.arguments;
  auto sources = descriptors;
  const auto argv = pointers_to(words);
  const auto envp = pointers_to(environment);

  return ForkThread::run(std::packaged_task<int()>([&] {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("pipe2");
    const Descriptor errors{ends[0]};
    const int parent = ::getpid();
    const int pid = ::fork();
    if (pid == 0) become(argv.data(), envp.data(), sources, parent, ends[1]);
    ::close(ends[1]);
    if (pid < 0) throw_system_error("fork");
    if (int error = 0; ::read(errors.get(), &error, sizeof error) > 0) {
      ::waitpid(pid, nullptr, 0);
      throw UserError(fmt::format("cannot start {}: {}", words[0], std::generic_category().message(error)));
    }
    return pid;
  }));
}

}  // namespace opsieve
