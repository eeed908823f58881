#include "os/installation.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/host.h"

namespace opsieve {
namespace {

fs::path installation_root() { return own_executable().parent_path().parent_path(); }

/// pip puts it at PREFIX/lib/python3.N/site-packages/opsieve/_native.
bool is_from_wheel() { return installation_root().filename() == "_native"; }

}  // namespace

fs::path installed_file(std::string_view name) { return installation_root() / "libexec/opsieve" / name; }

std::string installed_python() {
  std::error_code error;
  if (fs::exists(installed_file("python3"), error)) return fs::canonical(installed_file("python3")).string();
  const auto library = installation_root().parent_path().parent_path().parent_path();
  const auto name = library.filename().string();
  if (!is_from_wheel() || !name.starts_with("python3")) return "python3";
  // Its link must not be followed: that would leave a virtual environment. `pip install --user` has none.
  const auto program = library.parent_path().parent_path() / "bin" / name;
  return fs::exists(program, error) ? program.string() : name;
}

std::string torch_python() {
  if (auto chosen = environment_variable(torch_python_variable); !chosen.empty()) return chosen;
  std::error_code error;
  const auto in_checkout = fs::canonical(installed_file("python"), error).parent_path() / ".deps/torch/bin/python";
  return fs::exists(in_checkout, error) ? fs::canonical(in_checkout).string() : installed_python();
}

std::string how_to_install(std::string_view extra) {
  return is_from_wheel() ? fmt::format("run `pip install 'opsieve[{}]'`", extra)
                         : "run `make setup` in opsieve's checkout";
}

}  // namespace opsieve
