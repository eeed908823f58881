// Where opsieve's other parts are: in a checkout's build folder, or where pip put the wheel.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace opsieve {

/// A path under libexec/opsieve, which holds the workers and the Python code.
std::filesystem::path installed_file(std::string_view name);

/// The checkout's interpreter, or that of the environment which holds the wheel.
std::string installed_python();

/// Names the interpreter that has PyTorch.
inline constexpr const char* torch_python_variable = "OPSIEVE_TORCH_PYTHON";
/// That one, or the checkout's. Without either it is `installed_python`, which can at least say what is missing.
std::string torch_python();

/// The command that installs one of the wheel's extras here: "run `pip install 'opsieve[iree]'`".
std::string how_to_install(std::string_view extra);

}  // namespace opsieve
