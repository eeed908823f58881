// The `onnxruntime` back end.
#include "common/serve.h"
#include "onnxruntime/session_options.h"
#include "onnxruntime/values.h"

namespace opsieve::worker {
namespace {

/// Names and values, as the C API takes them.
struct Bindings {
  std::vector<const char*> names;
  std::vector<const OrtValue*> values;

  Bindings(std::span<const NamedValue> list, OrtValues& owner) {
    for (const auto& [name, value] : list) {
      // An optional input that holds nothing is left out.
      if (value.kind == ValueKind::none) continue;
      names.push_back(name.c_str());
      values.push_back(owner.from(value));
    }
  }
};

class OnnxRuntime final : public Compiler {
 public:
  explicit OnnxRuntime(const Options& options)
      : ort_(options.at("library")),
        provider_(options.at("provider")),
        environment_(ort_.make(ort_->ReleaseEnv, ort_->CreateEnv, ORT_LOGGING_LEVEL_ERROR, "opsieve")),
        options_(make_session_options(ort_, options)) {
    ort_.check(ort_->DisableTelemetryEvents(environment_.get()));
  }

  Description describe() override { return {.version = ort_.version(), .device = provider_}; }

  void run(const Request& request, Reply& reply) override {
    OrtValues values{ort_};
    reply.enter("compile");
    const auto options = ort_.make(ort_->ReleaseSessionOptions, ort_->CloneSessionOptions, options_.get());
    if (const Bindings constants{request.constants, values}; !constants.names.empty()) {
      ort_.check(ort_->AddExternalInitializers(options.get(), constants.names.data(), constants.values.data(),
                                               constants.names.size()));
    }
    const auto session = ort_.make(ort_->ReleaseSession, ort_->CreateSessionFromArray, environment_.get(),
                                   request.model.data(), request.model.size(), options.get());

    reply.enter("run");
    const Bindings inputs{request.inputs, values};
    const auto names = output_names(session.get());
    std::vector<const char*> name_pointers;
    name_pointers.reserve(names.size());
    for (const auto& name : names) name_pointers.push_back(name.c_str());
    std::vector<OrtValue*> results(names.size());
    ort_.check(ort_->Run(session.get(), nullptr, inputs.names.data(), inputs.values.data(), inputs.names.size(),
                         name_pointers.data(), names.size(), results.data()));
    // Outputs may come from the session's allocator, so they go first.
    OrtValues produced{ort_};
    std::vector<Value> outputs;
    outputs.reserve(results.size());
    for (auto* result : results) outputs.push_back(produced.adopt(result));
    reply.give(outputs);
  }

 private:
  std::vector<std::string> output_names(const OrtSession* session) const {
    OrtAllocator* allocator = nullptr;
    std::size_t count = 0;
    ort_.check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    ort_.check(ort_->SessionGetOutputCount(session, &count));
    std::vector<std::string> names;
    for (std::size_t i = 0; i < count; ++i) {
      char* name = nullptr;
      ort_.check(ort_->SessionGetOutputName(session, i, allocator, &name));
      names.emplace_back(name);
      allocator->Free(allocator, name);
    }
    return names;
  }

  OrtLibrary ort_;
  std::string provider_;
  Owned<OrtEnv> environment_;
  Owned<OrtSessionOptions> options_;
};

}  // namespace
}  // namespace opsieve::worker

int main(int argc, char** argv) {
  using namespace opsieve::worker;
  return serve(argc, argv, [](const Options& options) { return std::make_unique<OnnxRuntime>(options); });
}
