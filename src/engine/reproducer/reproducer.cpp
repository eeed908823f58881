#include "engine/reproducer/reproducer.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "onnx/graph/join.h"
#include "onnx/graph/onnx_files.h"
#include "os/installation.h"
#include "results/json/codec.h"
#include "tensor/hints_record.h"
#include "workers/catalog.h"

namespace opsieve {
namespace {

constexpr std::uintmax_t largest_intermediate = std::uintmax_t{256} << 20;
constexpr std::size_t most_lines = 40;  // of a block in the report

/// The numbers start at 1.
std::string before_folder(std::size_t number) { return fmt::format("before/{}/", number); }

std::string bounds_file(std::size_t data_set, std::size_t output) {
  return fmt::format("bounds/{}_{}.pb", data_set, output);
}

/// Whether the output is judged by a bound for each element.
bool has_own_bounds(const OnnxTest& test, const DataSet& sample, std::size_t output) {
  const auto* tensor = sample.expected[output].tensor();
  if (tensor == nullptr || output >= sample.bounds.size() || sample.bounds[output].empty()) return false;
  return !test.tolerance.is_given() || test.tolerance.is_on_edge_values || !is_float(tensor->type.dtype);
}

void write_test(const OnnxTest& test, const std::string& place, const FileSink& write) {
  const FileSink inside = [&](const std::string& path, std::string_view bytes) { write(place + path, bytes); };
  write_model(test.cutout, test.samples.at(0).feeds, inside);
  for (std::size_t i = 0; const auto& sample : test.samples) {
    const auto folder = fmt::format("test_data_set_{}", i++);
    write_inputs(test.cutout, sample.feeds, folder, inside);
    write_outputs(test.cutout, sample.expected, folder, inside);
    for (std::size_t output = 0; output < sample.bounds.size(); ++output) {
      if (has_own_bounds(test, sample, output))
        inside(bounds_file(i - 1, output), encode_value("", Value::of(sample.bounds[output][0]), {}));
    }
  }
}

Json json_of(const BackendInfo& backend) {
  if (backend.label.empty()) return {};
  auto options = backend.options;
  options.erase("definition");
  return {{"spec", backend.spec},
          {"kind", backend.kind},
          {"options", options},
          {"version", backend.version},
          {"device", backend.device}};
}

Json json_of(const OnnxTest& test_case) {
  const auto& tolerance = test_case.tolerance;
  Json json{
      {"depth", tolerance.depth},
      {"narrowest_float", std::to_underlying(tolerance.narrowest)},
      {"compute", compute_names.at(std::to_underlying(tolerance.precision.compute))},
      {"edge_values", tolerance.is_on_edge_values},
      {"conventions", tolerance.holds_to_conventions},
      {"signed_zeros", tolerance.tells_zeros_apart || (tolerance.is_strict && test_case.samples.at(0).is_stored)}};
  for (const auto& [key, value] : {std::pair("rtol", tolerance.rtol),
                                   {"atol", tolerance.atol},
                                   {"min_pcc", tolerance.min_pcc},
                                   {"min_snr", tolerance.min_snr_db}}) {
    if (value) json[key] = *value;
  }
  json["outputs"] = test_case.compared;
  json["without_leading_axis"] = test_case.without_leading_axis;
  json["hints"] = record_of(test_case.hints);
  // For the script, which knows no rules.
  for (const auto& sample : test_case.samples) {
    json["allowances"].push_back(sample.allowances);
    auto& bounds = json["bounds"].emplace_back(Json::array());
    for (const auto& value : sample.expected) {
      if (has_own_bounds(test_case, sample, bounds.size())) {
        const auto dtype = value.tensors[0].type.dtype;
        bounds.push_back({{"file", bounds_file(json["bounds"].size() - 1, bounds.size())},
                          {"atol", is_float(dtype) ? tolerance.atol.value_or(0) : 0},
                          {"largest", range_of(dtype).high},
                          {"gain", is_float(dtype) && !tolerance.is_on_edge_values ? tolerance.most_gain(dtype) : 0}});
        continue;
      }
      const auto bound =
          value.tensors.empty() ? Bound{} : test_case.tolerance.bound_for(value.tensors[0], test_case.hints.unit_scale);
      bounds.push_back(
          {{"rtol", bound.rtol},
           {"atol", bound.atol + (bounds.size() < sample.allowances.size() ? sample.allowances[bounds.size()] : 0)}});
    }
  }
  return json;
}

void scrub(Json& json) {
  if (json.is_string()) json = without_local_paths(json.get<std::string>());
  if (!json.is_structured()) return;
  for (auto& member : json) scrub(member);
}

void copy_intermediates(const fs::path& folder, const FileSink& write) {
  std::error_code error;
  bool any = false;
  for (const auto& entry : fs::recursive_directory_iterator(folder, error)) {
    const auto name = entry.path().lexically_relative(folder).string();
    if (entry.is_symlink(error) || !entry.is_regular_file(error) || entry.file_size(error) > largest_intermediate ||
        name.contains('\n'))
      continue;
    const auto bytes = read_file(entry.path());
    const bool is_text = !bytes.contains('\0') && !name.ends_with(".onnx") && bytes.size() < (8U << 20);
    write("intermediates/" + name, is_text ? without_local_paths(bytes) : bytes);
    any = true;
  }
  // An optimised model in there is no model of a zoo.
  if (any) write("intermediates/" + std::string(own_folder_marker), "");
}

/// An indented block holds any text as it is, where a fence could be closed by it.
std::string block(std::span<const std::string> lines) {
  std::string text = "\n";
  for (const auto& line : lines | std::views::take(most_lines)) text += "    " + printable(shortened(line, 300)) + "\n";
  if (lines.size() > most_lines) text += fmt::format("    ... and {} more\n", lines.size() - most_lines);
  return text;
}

std::vector<std::string> graph_lines(const Reproducer& reproducer) {
  const auto& cutout = reproducer.test_case.cutout;
  const auto& feeds = reproducer.test_case.samples.at(reproducer.sample).feeds;
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < feeds.size() && lines.size() < most_lines / 2; ++i) {
    const auto* type = feeds[i].type().tensor();
    lines.push_back(
        fmt::format("{} {}: {}{}", cutout.operands[i].constant ? "constant" : "input", cutout.operand_names[i],
                    feeds[i].type().text(),
                    type != nullptr && type->count() <= 16 ? " = " + feeds[i].value().tensors[0].values_text(16) : ""));
  }
  lines.append_range(node_lines(cutout));
  return lines;
}

std::string compiler_name(const BackendInfo& backend) {
  if (!backend.name.empty()) return slug(backend.name);
  return find_backend_kind(backend.kind) != nullptr ? backend.kind : slug(backend.label);
}

std::string about(const BackendInfo& backend) {
  const auto named = backend.name.empty() ? backend.spec : fmt::format("{} ({})", backend.name, backend.spec);
  return fmt::format("{}, version {}{}{}", named, backend.version, backend.device.empty() ? "" : ", on ",
                     backend.device);
}

std::string judge_of(const Reproducer& reproducer) {
  if (reproducer.test_case.cutout.format() == GraphFormat::aten) return "computed by eager PyTorch";
  if (reproducer.test_case.samples.at(0).judged_by == JudgedBy::oracle)
    return "computed in f64 from the ONNX specification";
  return reproducer.reference.label.empty() ? "stored with the model" : about(reproducer.reference);
}

std::string bug_report(const Reproducer& reproducer, bool has_script, bool has_own_weights) {
  const auto& verdict = reproducer.verdict;
  const auto& backend = reproducer.backend;
  const auto what = verdict.status == Status::mismatch
                        ? "wrong " + verdict.difference.text
                        : fmt::format("{} at the {} stage", name_of(verdict.status), slug(verdict.stage));
  auto text = fmt::format("# {}: {}, in a graph of {}\n", compiler_name(backend),
                          verdict.status == Status::pass ? "pass" : what,
                          counted(node_lines(reproducer.test_case.cutout).size(), "node"));
  if (has_own_weights) {
    text +=
        "\n**This folder holds the model's own weights, or values that were computed from them.** Share it only with "
        "those who may have the model.\n";
  }
  if (!verdict.message.empty()) text += "\n## What happens\n" + block(split(verdict.message, '\n'));
  if (!reproducer.notes.empty()) text += "\n## Notes\n" + block(reproducer.notes);
  text += "\n## Graph\n" + block(graph_lines(reproducer));
  text += fmt::format(
      "\n## To reproduce\n\nThe attached folder holds `model.onnx`, and the inputs and expected outputs in "
      "`test_data_set_{}/`.{} In it, run:\n",
      reproducer.sample, reproducer.actual.empty() ? "" : " `actual/` holds what came out instead.");
  text += block(has_script ? std::vector<std::string>{"python reproduce.py    # or: opsieve replay ."}
                           : std::vector<std::string>{"opsieve replay ."});
  if (reproducer.test_case.cutout.format() != GraphFormat::onnx)
    text += "\nNothing was converted to ONNX: `model.onnx` is only an envelope for the graph and its weights.\n";
  if (!reproducer.adapter.empty())
    text += "\nThe script calls `adapter.py`, a copy of the back end's file. After a fix there, copy it again.\n";
  if (!reproducer.before.empty()) {
    text += fmt::format(
        "\nThis is a bug of state: it shows only after the {} in `before/`. The command runs them first, in the order "
        "of "
        "their numbers, and then this model, all in one new process.\n",
        counted(reproducer.before.size(), "case"));
  }
  text +=
      "\n## Versions\n" + block(std::array{"back end: " + about(backend), "expected outputs: " + judge_of(reproducer),
                                           "CPU: " + cpu_name(), std::string("opsieve " OPSIEVE_VERSION)});
  if (auto lines = split(trim(verdict.log), '\n'); !lines.empty()) {
    lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 20));
    text += "\n## End of the log\n" + block(lines);
  }
  return text;
}

std::vector<std::vector<std::vector<Tensor>>> read_bounds(const fs::path& folder, const Json& listed) {
  std::vector<std::vector<std::vector<Tensor>>> all;
  for (const auto& outputs : listed) {
    auto& own = all.emplace_back(outputs.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (outputs[i].contains("file"))
        own[i] = decode_value(read_file(folder / bounds_file(all.size() - 1, i)), {.dtype = DType::f64}).tensors;
    }
  }
  return all;
}

/// Writes the script that needs no opsieve. A toolchain has none, and nor has a worker of the user's own.
bool write_script(const Reproducer& reproducer, const FileSink& write) {
  const auto* kind = find_backend_kind(reproducer.backend.kind);
  if (kind == nullptr || kind->script.empty()) return false;
  const bool starts_with_graph = !kind->script_start.empty();
  const auto modules = installed_file("python/opsieve/standalone");
  const auto start = starts_with_graph ? reproducer.intermediates / kind->script_start : modules / "check.py";
  if (std::error_code error; !start.is_absolute() || !fs::exists(start, error)) return false;
  auto text = read_file(start) + "\n\n";
  constexpr std::string_view own_import = "from opsieve.standalone.";
  for (const auto& line : split(read_file(installed_file("backends") / kind->name / kind->script), '\n')) {
    if (!line.starts_with(own_import)) {
      text += line + "\n";
    } else if (starts_with_graph) {
      // That script stays short, with its helpers beside it. In any other, they are the first half.
      const auto rest = line.substr(own_import.size());
      const auto file = rest.substr(0, rest.find(' ')) + ".py";
      write(file, read_file(modules / file));
      text += "from " + rest + "\n";
    }
  }
  write("reproduce.py", text + (starts_with_graph ? "\nif __name__ == \"__main__\":\n    raise SystemExit(main(Case))\n"
                                                  : "\nif __name__ == \"__main__\":\n    sys.exit(check(prepare))\n"));
  return true;
}

}  // namespace

std::string without_local_paths(std::string_view text) {
  constexpr std::string_view ends = " \t\r\n'\"`,;:=()[]{}<>";
  std::string out;
  for (std::size_t i = 0; i < text.size();) {
    const auto word = text.substr(i, std::max<std::size_t>(text.find_first_of(ends, i) - i, 1));
    i += word.size();
    // Exporters name nodes like paths, as in /encoder/layer.0/Add, but no such folder exists.
    const auto second = word.starts_with('/') ? word.find('/', 2) : std::string_view::npos;
    std::error_code error;
    const bool is_local = second != std::string_view::npos && fs::is_directory(word.substr(0, second), error);
    out += is_local ? word.substr(word.find_last_of('/', word.size() - 2) + 1) : word;
  }
  return out;
}

bool Reproducer::holds_own_weights() const {
  const auto holds = [this](const OnnxTest& test) { return holds_weights(test, own_values); };
  return holds(test_case) || std::ranges::any_of(before, holds);
}

void write_reproducer(const Reproducer& reproducer, const FileSink& write) {
  auto test_case = reproducer.test_case;
  for (auto& sample : test_case.samples) {
    if (const auto appeal = sample.appeal; appeal && *appeal) sample = **appeal;
  }
  write_test(test_case, "", write);
  for (std::size_t i = 0; const auto& earlier : reproducer.before) write_test(earlier, before_folder(++i), write);
  // These are no models of a zoo.
  if (!reproducer.before.empty()) write("before/" + std::string(own_folder_marker), "");
  write_outputs(test_case.cutout, reproducer.actual, "actual", write);
  std::string log;
  for (const auto& command : reproducer.verdict.commands) log += "$ " + command + "\n";
  write("log.txt", without_local_paths(log + reproducer.verdict.log));
  if (!reproducer.intermediates.empty()) copy_intermediates(reproducer.intermediates, write);

  const bool has_own_weights = reproducer.holds_own_weights();
  auto verdict = reproducer.verdict;
  verdict.log.clear();
  Json record{{"format", reproducer_format},
              {"opsieve", OPSIEVE_VERSION},
              {"cpu", cpu_name()},
              {"backend", json_of(reproducer.backend)},
              {"origin", reproducer.origin},
              {"reference", json_of(reproducer.reference)},
              {"result", to_json_value(verdict)},
              {"data_set", reproducer.sample},
              {"timeout", reproducer.timeout},
              {"comparison", json_of(test_case)},
              {"before", reproducer.before.size()},
              {"own_weights", has_own_weights},
              {"own_build", reproducer.is_own_build},
              {"notes", reproducer.notes}};
  scrub(record);
  record.update(json_of(reproducer.details));
  write(reproducer_file, json_text(record, 2) + "\n");
  const bool has_script = write_script(reproducer, write);
  if (!reproducer.adapter.empty()) write("adapter.py", reproducer.adapter);
  write("README.md", without_local_paths(bug_report(reproducer, has_script, has_own_weights)));
}

std::optional<Recorded> read_reproducer(const fs::path& folder) {
  const auto file = folder / reproducer_file;
  if (std::error_code error; !fs::exists(file, error)) return std::nullopt;
  const auto text = read_file(file);
  try {
    const auto record = parse_json(text);
    if (record.at("format").get<int>() > reproducer_format) {
      throw UserError(fmt::format("{} has format {}, and this opsieve reads format {}", file.string(),
                                  json_text(record["format"]), reproducer_format),
                      "update opsieve");
    }
    const auto& comparison = record.at("comparison");
    const auto number = [&](const char* key) {
      return comparison.contains(key) ? std::optional(comparison[key].get<double>()) : std::nullopt;
    };
    std::vector<fs::path> before;
    for (std::size_t i = 1; i <= record.value("before", std::size_t{0}); ++i) {
      const auto& model = before.emplace_back(folder / before_folder(i) / "model.onnx");
      if (!fs::exists(model))
        throw UserError(model.string() + " is missing, and the bug shows only after it", "copy the whole folder again");
    }
    return Recorded{
        .spec = record.at("backend").at("spec"),
        .origin = record.at("origin"),
        .version = record["backend"].at("version"),
        .verdict = from_json_value<Verdict>(record.at("result")),
        .tolerance = {.rtol = number("rtol"),
                      .atol = number("atol"),
                      .min_pcc = number("min_pcc"),
                      .min_snr_db = number("min_snr"),
                      .holds_to_conventions = comparison.value("conventions", false),
                      .is_on_edge_values = comparison.value("edge_values", false),
                      .tells_zeros_apart = comparison.value("signed_zeros", false),
                      .precision = {.compute = compute_named(comparison.value("compute", ""))},
                      .depth = comparison.at("depth"),
                      .narrowest = dtype_from_onnx(comparison.at("narrowest_float")).value_or(DType::undefined)},
        .hints = hints_from(comparison.at("hints")),
        .compared = comparison.at("outputs"),
        .without_leading_axis = comparison.at("without_leading_axis"),
        .allowances = comparison.at("allowances"),
        .bounds = read_bounds(folder, comparison.value("bounds", Json::array())),
        .timeout = record.at("timeout"),
        .before = std::move(before),
        .holds_own_weights = record.value("own_weights", true)};
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    throw UserError(fmt::format("{} is damaged: {}", file.string(), error.what()),
                    "copy the folder again, or remove that file and give -b");
  }
}

}  // namespace opsieve
