#include "tests/benchmarks/bench.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace wary::bench {

Target MedianAtMost(double bound) { return {absl::StrFormat("median ≤ %g", bound), bound}; }

Target ShareAtMost(double share, double bound) {
  return {absl::StrFormat("%g%% of seeds ≤ %g", 100 * share, bound), bound, share};
}

Target AllAtMost(double bound) { return {absl::StrFormat("all ≤ %g", bound), bound, 1}; }

Target Aim(Target target) {
  target.text = "aim: " + target.text;
  target.aim = true;
  return target;
}

double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  const double place = share * static_cast<double>(values.size() - 1);
  const double low = values[static_cast<std::size_t>(std::floor(place))];
  const double high = values[static_cast<std::size_t>(std::ceil(place))];
  const double weight = place - std::floor(place);
  return low == high ? low : (1 - weight) * low + weight * high;
}

double GeometricMean(const std::vector<Sample>& samples) {
  double sum = 0;
  for (const Sample& sample : samples) sum += std::log(sample.value);
  return std::exp(sum / static_cast<double>(samples.size()));
}

double Mean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

bool Bench::Selected(const std::string& subject) const {
  return absl::StrContains(subject, options_.only);
}

void Bench::StartTable(const std::string& title) {
  *out_ << "\n### " << title << "\n\n"
        << "| Plant | Figure | Runs | Median | Worst (seed) | Target |\n"
        << "|---|---|---|---|---|---|\n";
}

std::vector<std::vector<Sample>> Bench::Collect(const std::string& subject, int seeds,
                                                std::size_t figures,
                                                const Experiment& experiment) const {
  if (options_.seeds > 0) seeds = options_.seeds;
  if (!Selected(subject)) seeds = 0;
  std::vector samples(figures, std::vector<Sample>(seeds));
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int run = next++; run < seeds; run = next++) {
      const std::uint64_t seed = options_.first_seed + run;
      const std::vector<double> values = experiment(seed);
      for (std::size_t i = 0; i < figures; ++i) samples[i][run] = {seed, values.at(i)};
    }
  };
  std::vector<std::thread> workers(options_.jobs);
  for (std::thread& worker : workers) worker = std::thread(work);
  for (std::thread& worker : workers) worker.join();
  return samples;
}

void Bench::Print(const std::string& subject, const Figure& figure, std::vector<Sample> samples) {
  if (samples.empty()) return;
  std::vector<double> values;
  std::vector<double> distances;
  for (Sample& sample : samples) {
    if (std::isnan(sample.value)) sample.value = kFailed;
    values.push_back(sample.value);
    distances.push_back(std::abs(sample.value - figure.ideal));
  }
  const Sample& worst = samples[std::ranges::max_element(distances) - distances.begin()];
  const double median = Quantile(values, 0.5);

  std::vector<std::string> verdicts;
  for (const Target& target : figure.targets) {
    const auto within =
        std::ranges::count_if(distances, [&](double distance) { return distance <= target.bound; });
    const bool pass = target.share == 0 ? std::abs(median - figure.ideal) <= target.bound
                                        : static_cast<double>(within) + 1e-9 >=
                                              target.share * static_cast<double>(samples.size());
    if (!pass && !target.aim) ++missed_targets_;
    verdicts.push_back(target.text + (pass ? ": pass" : ": **miss**"));
    if (target.share > 0 && within < std::ssize(samples)) {
      absl::StrAppendFormat(&verdicts.back(), " (%d of %d)", within, samples.size());
    }
  }
  *out_ << absl::StrFormat("| %s | %s | %d | %.4g | %.4g (%d) | %s |", subject, figure.label,
                           samples.size(), median, worst.value, worst.seed,
                           absl::StrJoin(verdicts, "; "));
  if (options_.every_seed) {
    for (const Sample& sample : samples) {
      *out_ << absl::StrFormat(" %d:%.4g", sample.seed, sample.value);
    }
  }
  *out_ << '\n' << std::flush;
}

void Bench::Measure(const std::string& subject, int seeds, const std::vector<Figure>& figures,
                    const Experiment& experiment) {
  const auto samples = Collect(subject, seeds, figures.size(), experiment);
  for (std::size_t i = 0; i < figures.size(); ++i) Print(subject, figures[i], samples[i]);
}

void Bench::MeasureAlone(const std::string& subject, int seeds, const std::vector<Figure>& figures,
                         const Experiment& experiment) {
  const int jobs = std::exchange(options_.jobs, 1);
  Measure(subject, seeds, figures, experiment);
  options_.jobs = jobs;
}

void Bench::StartComparisons(const std::string& title) {
  *out_ << "\n### " << title << "\n\n"
        << "| Case | Baseline | Mean | p50 | p99 | p99.9 | Target |\n"
        << "|---|---|---|---|---|---|---|\n";
}

void Bench::Compare(const std::string& subject, const std::string& baseline, const Race& race,
                    const std::vector<Bound>& bounds) {
  struct Column {
    const char* name;
    double share;
    std::size_t least_values;
  };
  constexpr auto kColumns = std::to_array<Column>(
      {{"mean", 0, 1}, {"p50", 0.5, 5}, {"p99", 0.99, 100}, {"p99.9", 0.999, 1000}});
  const auto rounded = [](double value) {
    return value < 100 ? absl::StrFormat("%.3g", value) : absl::StrFormat("%.0f", value);
  };
  std::vector<std::string> cells = {subject, baseline};
  std::vector<double> ratios;
  for (const Column& column : kColumns) {
    const auto statistic = [&](const std::vector<double>& values) {
      return column.share == 0 ? Mean(values) : Quantile(values, column.share);
    };
    const double ours = statistic(race.ours);
    const double theirs = statistic(race.baseline);
    ratios.push_back(ours / theirs);
    cells.push_back(race.ours.size() < column.least_values
                        ? ""
                        : absl::StrFormat("%s / %s = %s", rounded(ours), rounded(theirs),
                                          rounded(ratios.back())));
  }
  std::vector<std::string> verdicts;
  for (const Bound& bound : bounds) {
    const auto column = static_cast<std::size_t>(bound.statistic);
    const bool pass = ratios[column] <= bound.ratio;
    if (!pass && !bound.aim) ++missed_targets_;
    verdicts.push_back(absl::StrFormat("%s%s ≤ %.3g: %s", bound.aim ? "aim: " : "",
                                       kColumns[column].name, bound.ratio,
                                       pass ? "pass" : "**miss**"));
  }
  cells.push_back(absl::StrJoin(verdicts, "; "));
  *out_ << "| " << absl::StrJoin(cells, " | ") << " |\n" << std::flush;
}

void Bench::Skip(const std::string& subject, const std::string& reason) {
  *out_ << "| " << subject << " | Not run: " << reason << " | | | | | |\n" << std::flush;
}

}  // namespace wary::bench
