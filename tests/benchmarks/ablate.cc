// wary-ablate: scores settings of the tuning constants, or two builds, on the same plants and
// noise.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/benchmarks/ablation_cases.h"
#include "tests/benchmarks/bench.h"
#include "tests/benchmarks/paired.h"
#include "tests/benchmarks/settings.h"

namespace wary::bench {
namespace {

using Figures = std::map<std::string, std::vector<double>>;  // By case, then by run.

struct Ablation {
  std::vector<AblationCase> cases;
  BenchOptions options = {.first_seed = 1000};
  double effort = 1;
  bool brief = false;

  std::string Key(const AblationCase& one) const {
    return absl::StrFormat("%s from %d", one.Label(), options.first_seed);
  }
  int Seeds(const AblationCase& one) const {
    return std::max(2, static_cast<int>(effort * one.seeds));
  }
};

// Runs the cases that `figures` lacks.
Figures Score(const Ablation& ablation, Backend& backend, Figures figures = {}) {
  const Bench bench(ablation.options, std::cout);
  for (const AblationCase& one : ablation.cases) {
    std::vector<double>& values = figures[ablation.Key(one)];
    if (!values.empty()) continue;
    const auto samples =
        bench.Collect(one.Label(), ablation.Seeds(one), 1,
                      [&](std::uint64_t seed) { return std::vector{one.Run(backend, seed)}; });
    for (const Sample& sample : samples[0]) values.push_back(sample.value);
  }
  return figures;
}

// A line for each case: its key and its figures, with tabs between.
Figures Load(const std::string& path) {
  Figures figures;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    for (std::size_t i = 1; i < cells.size(); ++i) {
      figures[cells[0]].push_back(std::strtod(cells[i].c_str(), nullptr));
    }
  }
  return figures;
}

bool Save(const Figures& figures, const std::string& path) {
  std::ofstream file(path);
  for (const auto& [key, values] : figures) {
    file << key;
    for (const double value : values) file << absl::StrFormat("\t%.17g", value);
    file << '\n';
  }
  return file.flush().good();
}

bool Significant(Change change) { return std::abs(change.mean) > 2 * change.standard_error; }

std::string Text(Change change) {
  return absl::StrFormat("%+.1f ± %.1f%s", 100 * change.mean, 100 * change.standard_error,
                         Significant(change) ? " *" : "");
}

void Compare(const Ablation& ablation, const Figures& before, const Figures& after) {
  std::map<std::string, std::vector<Change>> families;
  if (!ablation.brief) {
    std::cout << "| Case | Runs | Median | 90th percentile | Failed | Change, % |\n"
              << "|---|---|---|---|---|---|\n";
  }
  for (const AblationCase& one : ablation.cases) {
    std::vector<double> is = after.at(ablation.Key(one));
    std::vector<double> was = before.at(ablation.Key(one));
    was.resize(std::min(was.size(), is.size()));
    is.resize(was.size());
    const Change change = PairedChange(was, is, one.measure.origin, one.measure.cap);
    families[one.family].push_back(change);
    if (ablation.brief && !Significant(change)) continue;
    const auto failed = [&](double value) { return value >= one.measure.cap; };
    std::cout << absl::StrFormat(
        "| %s | %d | %.4g → %.4g | %.4g → %.4g | %d → %d | %s |\n", one.Label(), is.size(),
        Quantile(was, 0.5), Quantile(is, 0.5), Quantile(was, 0.9), Quantile(is, 0.9),
        std::ranges::count_if(was, failed), std::ranges::count_if(is, failed), Text(change));
  }
  for (const auto& [family, changes] : families) {
    std::cout << family << ": " << Text(Pooled(changes)) << "; ";
  }
}

bool Apply(const std::string& setting) {
  const absl::Status status = ApplySetting(setting);
  if (!status.ok()) std::cerr << "wary-ablate: " << status.message() << '\n';
  return status.ok();
}

int Main(int argc, char** argv) {
  CLI::App app("Scores settings of the tuning constants beside the defaults. Lower is better.");
  Ablation ablation = {.cases = AblationCases()};
  std::vector<std::string> families;
  std::vector<std::string> settings;
  std::string baseline;
  std::string skipped;
  bool list = false;
  app.add_option("families", families, "Default: all")
      ->check(CLI::IsMember({"linear", "start-up", "large", "faults", "setpoints", "nonlinear"}));
  app.add_option("--set", settings, "NAME=VALUE,...: one setting to score. May be repeated.")
      ->allow_extra_args(false);
  app.add_flag("--list", list, "Print the constants and their defaults");
  app.add_option("--baseline", baseline,
                 "A file that keeps the defaults' figures, to reuse or to compare another build");
  app.add_option("--effort", ablation.effort, "Multiplies the number of seeds")
      ->check(CLI::Range(0.01, 1000.0));
  app.add_option("--first_seed", ablation.options.first_seed)->capture_default_str();
  app.add_option("--only", ablation.options.only, "Only the cases whose label contains this text");
  app.add_option("--skip", skipped, "Leave out the cases whose label contains this text");
  app.add_option("--jobs", ablation.options.jobs, "Seeds to run at once")
      ->check(CLI::Range(1, 256));
  app.add_flag("--brief", ablation.brief, "Print only the cases that move by two standard errors");
  CLI11_PARSE(app, argc, argv);
  if (list) {
    std::cout << ListConstants();
    return 0;
  }
  if (!std::ranges::all_of(settings, Apply) || !Apply("")) return 1;
  if (settings.empty()) settings.emplace_back();
  std::erase_if(ablation.cases, [&](const AblationCase& one) {
    return (!families.empty() && std::ranges::count(families, one.family) == 0) ||
           !absl::StrContains(one.Label(), ablation.options.only) ||
           (!skipped.empty() && absl::StrContains(one.Label(), skipped));
  });

  const std::unique_ptr<Backend> backend = LibraryBackend();
  const Figures kept = Load(baseline);
  const Figures before = Score(ablation, *backend, kept);
  if (!baseline.empty() && !Save(before, baseline)) {
    std::cerr << "wary-ablate: cannot write " << baseline << '\n';
    return 1;
  }
  for (const std::string& setting : settings) {
    Apply(setting);
    std::cout << "\n### " << (setting.empty() ? "Defaults" : setting) << '\n';
    const double start = backend->CpuSeconds();
    Compare(ablation, before, setting.empty() && kept.empty() ? before : Score(ablation, *backend));
    std::cout << absl::StrFormat("%.1f CPU-seconds\n", backend->CpuSeconds() - start) << std::flush;
  }
  return 0;
}

}  // namespace
}  // namespace wary::bench

int main(int argc, char** argv) { return wary::bench::Main(argc, argv); }
