#include "zoo/frontend/frontend.h"

#include <algorithm>

#include "base/hash.h"
#include "os/scratch_folder.h"
#include "zoo/frontend/cache_entry.h"
#include "zoo/frontend/metadata.h"
#include "zoo/frontend/python_process.h"

namespace opsieve {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json request_for(std::string_view task, const Source& source, const ExportOptions& options) {
  return {
      {"task", task},
      {"kind", source.kind},
      {"name", source.name},
      {"function", source.function},
      {"variant", or_null(source.variant)},
      {"batch_size", or_null(options.batch_size)},
      {"length", or_null(options.length)},
      {"weights", options.weights},
      {"seed", options.seed},
      {"dtype", source.fp16 ? "f16" : options.dtype},
      {"step", source.step},
      {"only_distinct_layers", options.only_distinct_layers && (options.weights == "random" || !options.sizes.empty())},
      {"from_pytorch", options.from_pytorch || source.kind == "listed"},
      {"trust_remote_code", options.trust_remote_code},
      {"allow_pickle", options.allow_pickle},
      {"sizes", options.sizes},
      {"training", options.training}};
}

fs::path home_of(const Source& source) { return source.is_file() ? fs::path(source.name).parent_path() : ""; }

Exported exported_from(const Json& reply, const fs::path& folder, bool cached) {
  Exported exported{.cached = cached};
  if (reply.contains("fixed_shapes")) {
    exported.has_fixed_shapes = true;
    exported.failure = {.status = Status::error, .stage = "export", .message = reply["fixed_shapes"]};
    return exported;
  }
  exported.folder = folder;
  exported.content_digest = CacheEntry(folder, {}).content_digest();
  exported.metadata = read_metadata(exported.model());
  exported.failure = recorded_failure(exported.metadata);
  exported.is_as_published = exported.metadata.is_object() && exported.metadata.value("framework", "") == "onnx";
  return exported;
}

}  // namespace

Frontend::Frontend(FrontendSettings settings, Listener listener)
    : settings_(std::move(settings)),
      listener_(std::move(listener)),
      python_(std::make_unique<PythonProcess>(settings_.python, settings_.offline)) {}

Frontend::~Frontend() = default;

void Frontend::stop() {
  const std::scoped_lock lock{mutex_};
  python_->stop();
}

void Frontend::require_pytorch(bool for_onnx) {
  const std::scoped_lock lock{mutex_};
  for (const std::string package : {"torch", "onnx", "onnxscript", "onnxruntime"}) {
    if (!python_->versions().contains(package) && (for_onnx || package == "torch" || package == "onnx"))
      python_->report_missing(package);
  }
}

fs::path Frontend::cache_folder() const {
  if (settings_.cache.empty()) claim_folder(settings_.store, "--store");
  auto folder = fs::absolute(settings_.cache.empty() ? settings_.store / "exports" : settings_.cache);
  claim_folder(folder, "--export-cache");
  return folder;
}

std::string Frontend::key_of(const Json& request) {
  auto content = request;
  if (Source{.kind = request["kind"]}.is_file()) {
    const fs::path file = request["name"].get<std::string>();
    content["name"] = file.filename().string() + file_digest(file).value_or("");
  }
  return KeyBuilder{1}
      .add("request", json_text(content))
      .add("versions", json_text(python_->versions()))
      .add("code", PythonProcess::code_digest(!request["training"].is_null()))
      .finish();
}

std::expected<Frontend::Answer, Verdict> Frontend::ask_through_cache(const Source& source, Json request,
                                                                     const Notice& notice) {
  const std::scoped_lock lock{mutex_};
  auto key = key_of(request);
  // Two copies of a file may read different neighbours, and the second must not replace the first's export.
  if (const auto home = home_of(source); homes_.try_emplace(key, home).first->second != home)
    key = KeyBuilder{1}.add("key", key).add("home", home.string()).finish();
  const CacheEntry entry{cache_folder() / key, home_of(source)};
  if (!settings_.refresh || std::ranges::contains(refreshed_, key)) {
    if (auto reply = entry.find()) return Answer{.reply = std::move(*reply), .folder = entry.folder(), .cached = true};
  }
  if (listener_ && !notice.text.empty()) listener_(notice);
  const ScratchFolder draft{entry.draft()};
  request["folder"] = draft.path().string();
  request["offline"] = settings_.offline || settings_.steps == FrontendSettings::Steps::if_known;
  auto reply = python_->ask(request, settings_.timeout, listener_);
  if (!reply) return std::unexpected(std::move(reply.error()));
  // A function that failed after some of its variants may do better next time.
  if (!reply->contains("then")) entry.commit(*reply);
  refreshed_.push_back(key);
  return Answer{.reply = std::move(*reply), .folder = entry.folder()};
}

Exported Frontend::export_model(const Source& source, Shapes shapes, GraphFormat format) {
  auto request = request_for(source.kind == "mlir" ? "wrap" : "export", source, settings_.options);
  if (format == GraphFormat::aten) request["decompose"] = settings_.options.decompose;
  request["dynamic"] = shapes == Shapes::dynamic;
  auto shown = source;
  if (source.is_file()) shown.name = fs::path(source.name).filename();
  const auto name = shown.text() + (source.step.empty() ? "" : "/" + source.step);
  const Notice notice{.label = "Exporting", .text = name + (shapes == Shapes::dynamic ? ", with dynamic shapes" : "")};
  const auto answer = ask_through_cache(source, std::move(request), notice);
  if (!answer) return {.failure = answer.error()};
  auto exported = exported_from(answer->reply, answer->folder, answer->cached);
  if (listener_ && exported.metadata.contains("warnings")) {
    for (const std::string warning : exported.metadata["warnings"])
      listener_(Notice::warning(fmt::format("{}: {}", name, warning)));
  }
  return exported;
}

std::expected<Benchmark, std::string> Frontend::time_eager(const Source& source, const Exported& exported,
                                                           const EagerTiming& timing) {
  if (exported.is_as_published) return std::unexpected("its repository's own ONNX file was used; add --from-pytorch");
  if (exported.folder.empty()) return std::unexpected("it could not be exported");
  auto request = request_for("time", source, settings_.options);
  request["folder"] = exported.folder.string();
  if (source.kind == "mlir") return std::unexpected("it is MLIR, which PyTorch cannot run");
  request["offline"] = settings_.offline;
  request["timing"] = {{"threads", timing.threads},
                       {"rounds", timing.rounds},
                       {"seconds", timing.seconds},
                       {"iterations", or_null(timing.iterations)}};
  const std::scoped_lock lock{mutex_};
  const auto reply = python_->ask(request, settings_.timeout + timing.seconds, listener_);
  if (!reply) return std::unexpected(reply.error().message);
  return Benchmark{.rounds = reply->at("rounds"),
                   .iterations = reply->at("iterations"),
                   .median = reply->at("median"),
                   .spread = reply->at("spread"),
                   .fastest = reply->at("fastest"),
                   .peak_memory = reply->at("peak_memory")};
}

std::vector<Frontend::Found> Frontend::find_variants(const Source& source) {
  const auto answer = ask_through_cache(source, request_for("variants", source, {.seed = settings_.options.seed}), {});
  if (!answer) return {{.source = source, .failure = answer.error()}};
  std::vector<Found> found;
  for (const std::string name : answer->reply["variants"]) {
    found.push_back({.source = source});
    found.back().source.variant = name;
  }
  if (answer->reply.contains("then")) {
    found.push_back({.source = source,
                     .failure = Verdict{.status = Status::error, .stage = "export", .message = answer->reply["then"]}});
  }
  return found;
}

std::vector<Frontend::Found> Frontend::with_steps(const Source& source) {
  using enum FrontendSettings::Steps;
  std::vector<Found> found{{.source = source}};
  if (settings_.steps == none || source.kind != "hf") return found;
  const auto answer = ask_through_cache(source, request_for("steps", source, settings_.options), {});
  // Its export might succeed a moment later, and the steps would be lost in silence.
  if (!answer && settings_.steps == all) found[0].failure = answer.error();
  for (const std::string step : answer ? answer->reply["steps"] : Json::array())
    found.emplace_back(source).source.step = step;
  return found;
}

std::vector<Frontend::Found> Frontend::find_functions(const fs::path& file, const std::string& function) {
  Source source{.kind = "file", .name = fs::absolute(file).lexically_normal().string(), .function = function};
  std::unique_lock lock{mutex_};
  const auto reply = python_->ask(request_for("functions", source, {}), settings_.timeout, listener_);
  lock.unlock();
  if (!reply) return {{.source = source, .failure = reply.error()}};
  std::vector<Found> found;
  for (const auto& listed : reply->at("functions")) {
    source.function = listed["name"];
    if (listed["yields"].get<bool>()) {
      found.append_range(find_variants(source));
    } else {
      found.push_back({.source = source});
    }
  }
  return found;
}

}  // namespace opsieve
