// The engine's rules, with a worker that is a shell script and programs that are only names.
#include "engine/engine.h"

#include <gmock/gmock.h>

#include <ranges>

#include "base/files.h"
#include "base/text.h"
#include "engine/expect/expectations.h"
#include "engine/test_case.h"
#include "os/scratch_folder.h"
#include "results/result.h"
#include "store/store.h"

namespace opsieve {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum Status;

/// A request is a program's name and a data set's. The worker logs it, and acts on the words in it.
constexpr const char* worker_script = R"sh(
echo '{"protocol": 1, "version": "1", "files": []}' >&3
while read -r request <&3; do
  request=${request#*\"name\":\"}; request=${request%\"*}
  echo "$request" >> log
  case $request in
    segfault*) kill -SEGV $$ ;;
    refused*) echo '{"failure": "unsupported", "message": "no kernel"}' ;;
    broken*|*" bad") echo '{"failure": "error", "message": "broken"}' ;;
    poison*) poisoned=1; echo '{"failure": "error", "message": "broken"}' ;;
    leak*) leaked=1; echo '{"outputs": []}' ;;
    victim*) if [ "$leaked" ]; then kill -SEGV $$; fi; echo '{"outputs": []}' ;;
    frail*) if [ "$poisoned" ]; then echo '{"failure": "error", "message": "broken"}'; else echo '{"outputs": []}'; fi ;;
    once*) if mkdir once; then echo '{"failure": "error", "message": "busy"}'; else echo '{"outputs": []}'; fi ;;
    *) echo '{"outputs": [], "kept": "tested"}' ;;
  esac >&3
done)sh";

/// Each name is a case.
class NamedCases : public engine::Command {
 public:
  explicit NamedCases(std::vector<std::string> names, Traits own = {.name = "fake"})
      : engine::Command(std::move(own)), names_(std::move(names)) {}

  std::vector<std::string> data_sets = {""};
  std::function<void(const Result&, engine::Context&)> on_result = [](const Result&, engine::Context&) {};

  std::string plan(engine::Context& context) override {
    for (const auto& name : names_) context.run().results.add({.case_id = name, .backend = "chip"});
    return {};
  }
  engine::Work work_for(const Result& result) const override { return {.key = result.case_id}; }
  std::unique_ptr<engine::Task> open(const Result& /*first*/, engine::Context& context) override {
    return std::make_unique<Send>(data_sets, context.lane());
  }
  void follow_up(const Result& result, engine::Context& context) override { on_result(result, context); }

 private:
  class Send final : public engine::Task {
   public:
    Send(const std::vector<std::string>& data_sets, Lane& lane) : data_sets_(data_sets), lane_(lane) {}

    Finding attempt(const Result& result, Worker* worker) override {
      const auto stage = [&](std::size_t i, const JobOptions& options) {
        const auto words = (options.is_compiled ? "again" : result.case_id) + " " + data_sets_[i];
        return Job{.request = json_text({{"name", trim(words)}}),
                   .options = options,
                   .layout = std::make_shared<Job::Layout>()};
      };
      const auto judge = [](std::size_t, std::span<const Value>) { return Verdict{.status = pass}; };
      return run_test(lane_, *worker, {.data_sets = data_sets_, .stage = stage, .judge = judge});
    }

   private:
    const std::vector<std::string>& data_sets_;
    Lane& lane_;
  };

  std::vector<std::string> names_;
};

class Engine : public testing::Test {
 public:
  ScratchFolder folder;
  Store store{folder.path() / "store", Store::Mode::create};
  Expectations expectations;
  RunSettings settings{
      .backends = {fake("chip")}, .reference = fake("reference"), .limits = {.seconds = 60, .memory = 1UZ << 30}};

  Backend fake(const std::string& label) const {
    return {.spec = {.label = label},
            .kind = label,
            .stages = {"run"},
            .command = {.arguments = {"bash", "-c", worker_script}, .folder = folder.path()}};
  }

  std::vector<Result> produce(engine::Command& command) {
    const Gate gate{{.expectations = &expectations}};
    return engine::produce(command, {.settings = settings, .gate = gate, .store = [this]() -> Store& { return store; }})
        .results.all();
  }
  std::vector<Result> produce(std::vector<std::string> names) {
    NamedCases command{std::move(names)};
    return produce(command);
  }

  /// What has reached the worker since the last call.
  std::vector<std::string> requests() const {
    const auto log = folder.path() / "log";
    if (!fs::exists(log)) return {};
    const auto text = read_file(log);
    fs::remove(log);
    return split(trim(text), '\n');
  }
};

std::vector<Status> statuses(const std::vector<Result>& results) {
  return {std::from_range, results | std::views::transform([](const Result& result) { return result.verdict.status; })};
}

TEST(Results, OneThatHasNotRunIsNoPass) {
  EXPECT_EQ(Result().verdict.status, not_run);
  EXPECT_FALSE(Result().expected());
}

TEST_F(Engine, CrashCostsExactlyOneCase) {
  EXPECT_THAT(statuses(produce({"add", "segfault", "relu"})), ElementsAre(pass, crash, pass));
}

TEST_F(Engine, FailureAfterOtherCasesIsConfirmedInAFreshWorker) {
  produce({"add", "broken"});
  EXPECT_THAT(requests(), ElementsAre("add", "broken", "broken"));
}

TEST_F(Engine, ErrorsOfOneCauseAreConfirmedOnceIfTheWorkerGoesOnToPass) {
  produce({"add", "broken1", "broken2", "broken3", "relu"});
  EXPECT_THAT(requests(), ElementsAre("add", "broken1", "broken1", "broken2", "broken3", "relu"));
}

TEST_F(Engine, WorkerThatOneFailureSpoilsCostsNoOtherCase) {
  EXPECT_THAT(statuses(produce({"poison", "frail1", "frail2", "frail3"})), ElementsAre(error, pass, pass, pass));
}

TEST_F(Engine, CrashThatItsSequenceRepeatsFailsWithTheShortestOne) {
  const auto results = produce({"add", "leak", "relu", "tanh", "victim"});
  EXPECT_THAT(statuses(results), ElementsAre(pass, pass, pass, pass, crash));
  EXPECT_THAT(results[4].verdict.after, ElementsAre(results[1].id));
}

TEST_F(Engine, RefusalIsNeitherConfirmedNorRetried) {
  settings.retries = 2;
  produce({"add", "refused"});
  EXPECT_THAT(requests(), ElementsAre("add", "refused"));
}

TEST_F(Engine, SecondRunAsksOnlyForWhatIsNew) {
  produce({"add"});
  requests();
  const auto results = produce({"add", "relu"});
  EXPECT_TRUE(results[0].cached);
  EXPECT_THAT(requests(), ElementsAre("relu"));
}

TEST_F(Engine, FailureThatPassesOnARetryIsFlakyAndIsNotStored) {
  settings.retries = 2;
  const auto flaky = produce({"once"}).at(0);
  EXPECT_EQ(flaky.verdict.status, error);
  EXPECT_THAT(flaky.attempts, ElementsAre(error, pass));
  settings.retries = 0;
  EXPECT_FALSE(produce({"once"}).at(0).cached);
}

TEST_F(Engine, ResultMarkedFlakyAlwaysRuns) {
  produce({"add"});
  expectations.add({.cases = {"add"}, .flaky = true});
  EXPECT_FALSE(produce({"add"}).at(0).cached);
}

TEST_F(Engine, SkippedCaseNeverReachesTheWorker) {
  expectations.add({.cases = {"segfault"}, .skip = true});
  EXPECT_THAT(statuses(produce({"segfault"})), ElementsAre(skipped));
  EXPECT_THAT(requests(), IsEmpty());
}

TEST_F(Engine, CaseIsCompiledOnceAndRunsUntilADataSetFails) {
  NamedCases command{{"add"}};
  command.data_sets = {"small", "bad", "large"};
  EXPECT_EQ(produce(command).at(0).verdict.message, "at bad: broken");
  EXPECT_THAT(requests(), ElementsAre("add small", "again bad"));
}

TEST_F(Engine, WorkThatIsAddedAsResultsArriveIsRunAndReusedLikeAnyOther) {
  NamedCases command{{"broken"}};
  command.on_result = [](const Result& result, engine::Context& context) {
    if (is_failure(result.verdict.status)) context.add({.case_id = "smaller", .backend = "chip"});
  };
  EXPECT_THAT(statuses(produce(command)), ElementsAre(error, pass));
  EXPECT_TRUE(produce(command).at(1).cached);
}

TEST_F(Engine, IndivisibleUnitIsReusedOnlyWhole) {
  produce({"step1"});
  requests();
  NamedCases command{{"step1", "step2"}, {.name = "fake", .has_indivisible_units = true}};
  produce(command);
  EXPECT_THAT(requests(), ElementsAre("step1", "step2"));
}

}  // namespace
}  // namespace opsieve
