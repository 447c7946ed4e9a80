// wary-bench: measures the controller, with defaults only, and prints Markdown.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/benchmarks/settings.h"
#include "tests/benchmarks/suites.h"

namespace wary::bench {
namespace {

struct Suite {
  const char* name;
  const char* title;
  void (*run)(Bench&, Backend&);
  void (Bench::*start_table)(const std::string&) = &Bench::StartTable;
};

constexpr auto kSuites = std::to_array<Suite>({
    {"optimality", "Linear plants with multiplicative noise", Optimality},
    {"methods", "The methods side by side: cost / optimum at 2,000 steps", Methods},
    {"published", "Linear plants from the literature", Published},
    {"start-up", "The cost paid while learning", StartUp},
    {"pendulum", "Pendulum-v1", Pendulum},
    {"pendulum-long", "Pendulum-v1 in the long run", PendulumLong},
    {"two-state", "Nonlinear plants against value iteration", TwoState},
    {"nonlinear-noise", "Noise that grows with state and action", NonlinearNoise},
    {"curved-action", "A curved effect beside noise that grows with the action", CurvedAction},
    {"cart-pole", "Cart-pole", CartPole},
    {"nonlinear-rigs", "A pH loop, a blind cart-pole, an arm and an acrobot", NonlinearRigs},
    {"actor-error", "Probabilistic / cautious, early in learning", ActorErrorTerm},
    {"coverage", "The 95% interval", Coverage},
    {"units", "Signals rescaled by 1e-6 to 1e6", Units},
    {"faults", "Actuator faults", Faults},
    {"quiet", "A long quiet spell", Quiet},
    {"setpoints", "Setpoint changes", Setpoints},
    {"bad-data", "5% of steps dropped and 1% of readings spiked", BadData},
    {"outputs", "Control from outputs", Outputs},
    {"output-draws", "Control from outputs: random loops and hard plants", OutputDraws},
    {"output-status", "Control from outputs: handovers, dead parts and missing readings",
     OutputStatus},
    {"lookahead", "Limits, bands, prices, disturbances and previews", LookingAhead},
    {"risk", "Linear plants pressed against a limit", Risk},
    {"pid", "The PI and PID that a session designs, on the true plant", ExportedPid},
    {"train", "Learning from logs", Train},
    {"cluster", "Replicas on PostgreSQL behind HAProxy", Replicas},
    {"speed", "Speed: Wary / baseline = ratio, in µs", Speed, &Bench::StartComparisons},
});

int Main(int argc, char** argv) {
  CLI::App app("Measures Wary against its targets, and prints Markdown tables.");
  std::vector<std::string> names;
  std::string footer = "Suites:";
  for (const Suite& suite : kSuites) {
    names.emplace_back(suite.name);
    absl::StrAppendFormat(&footer, "\n  %-17s%s", suite.name, suite.title);
  }
  app.footer(footer);
  std::vector<std::string> chosen;
  BenchOptions options;
  options.jobs = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  bool library = false;
  app.add_option("suites", chosen, "Default: all")->check(CLI::IsMember(names).description(""));
  app.add_option("--seeds", options.seeds, "Runs per figure; default: each figure's own number")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--first_seed", options.first_seed, "Also chooses the random plants")
      ->capture_default_str();
  app.add_option("--only", options.only, "Only the plants whose label contains this text");
  app.add_option("--jobs", options.jobs, "Seeds to run at once; default: one per core")
      ->check(CLI::Range(1, 256));
  app.add_flag("--every_seed", options.every_seed, "Print each seed's value after its row");
  CLI::Option* in_process = app.add_flag(
      "--library", library, "Call the controller in this process, not through a server");
  std::string setting;
  app.add_option("--set", setting, "NAME=VALUE,...: tuning constants, which wary-ablate lists")
      ->needs(in_process);
  app.add_option("--python", options.python, "The interpreter for the speed suite's Python rows")
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  if (const absl::Status status = ApplySetting(setting); !status.ok()) {
    std::cerr << "wary-bench: " << status.message() << '\n';
    return 1;
  }

  const std::unique_ptr<Backend> backend = library ? LibraryBackend() : GrpcBackend();
  Bench bench(options, std::cout);
  for (const Suite& suite : kSuites) {
    if (!chosen.empty() && std::ranges::find(chosen, suite.name) == chosen.end()) continue;
    (bench.*suite.start_table)(suite.title);
    suite.run(bench, *backend);
  }
  std::cout << "\nTargets missed, aims apart: " << bench.missed_targets() << '\n';
  return 0;
}

}  // namespace
}  // namespace wary::bench

int main(int argc, char** argv) { return wary::bench::Main(argc, argv); }
