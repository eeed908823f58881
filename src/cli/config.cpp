// `opsieve config`.
#include "cli/commands.h"
#include "cli/settings.h"
#include "config/schema.h"

namespace opsieve::cli {

ExitCode config(const SettingArguments& arguments, bool schema) {
  const auto text = schema ? std::string(config_schema_text()) : json_text(resolved_config(arguments), 2) + "\n";
  std::ignore = std::fputs(text.c_str(), stdout);
  return ExitCode::as_expected;
}

}  // namespace opsieve::cli
