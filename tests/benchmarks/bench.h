// Runs an experiment over seeds, and prints its figures as rows of a Markdown table.

#ifndef WARY_TESTS_BENCHMARKS_BENCH_H_
#define WARY_TESTS_BENCHMARKS_BENCH_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <ostream>
#include <string>
#include <vector>

namespace wary::bench {

// The figure of a run that diverged. It stays in every statistic.
inline constexpr double kFailed = std::numeric_limits<double>::infinity();

// A bound on the distance of a figure from its ideal.
struct Target {
  std::string text;
  double bound = 0;
  double share = 0;  // Of the seeds that must be within the bound. 0 judges the median instead.
  bool aim = false;  // An aim is hoped for, not required.
};

Target MedianAtMost(double bound);
Target ShareAtMost(double share, double bound);
Target AllAtMost(double bound);
Target Aim(Target target);

struct Figure {
  std::string label;
  std::vector<Target> targets;
  double ideal = 0;  // The worst seed is the farthest from this.
};

struct Sample {
  std::uint64_t seed = 0;
  double value = 0;
};

// Wary's values beside a baseline's from the same run. Neither may be empty.
struct Race {
  std::vector<double> ours;
  std::vector<double> baseline;
};

enum class Statistic : std::uint8_t { kMean, kP50, kP99, kP999 };

// The most that a statistic of Wary's may be, as a multiple of the baseline's.
struct Bound {
  Statistic statistic;
  double ratio;
  bool aim = false;
};

struct BenchOptions {
  int seeds = 0;  // 0: each experiment's own number.
  std::uint64_t first_seed = 1;
  int jobs = 1;
  std::string only;  // Runs only the subjects that contain this text.
  bool every_seed = false;
  std::string python = "python3";
};

class Bench {
 public:
  // Gives one value for each figure. Called on several threads at once.
  using Experiment = std::function<std::vector<double>(std::uint64_t seed)>;

  Bench(BenchOptions options, std::ostream& out) : options_(std::move(options)), out_(&out) {}

  const BenchOptions& options() const { return options_; }
  bool Selected(const std::string& subject) const;
  int missed_targets() const { return missed_targets_; }

  void StartTable(const std::string& title);

  // The samples of each figure, which are empty if the subject is not selected.
  std::vector<std::vector<Sample>> Collect(const std::string& subject, int seeds,
                                           std::size_t figures, const Experiment& experiment) const;
  void Print(const std::string& subject, const Figure& figure, std::vector<Sample> samples);
  // Collects and prints.
  void Measure(const std::string& subject, int seeds, const std::vector<Figure>& figures,
               const Experiment& experiment);
  // The same, one seed at a time, for timings.
  void MeasureAlone(const std::string& subject, int seeds, const std::vector<Figure>& figures,
                    const Experiment& experiment);

  // A table of ratios, and its rows. A percentile is printed only where the values resolve it.
  void StartComparisons(const std::string& title);
  void Compare(const std::string& subject, const std::string& baseline, const Race& race,
               const std::vector<Bound>& bounds = {});
  void Skip(const std::string& subject, const std::string& reason);

 private:
  BenchOptions options_;
  std::ostream* out_;
  int missed_targets_ = 0;
};

// Interpolates between the sorted values, which must not be empty.
double Quantile(std::vector<double> values, double share);
double Mean(const std::vector<double>& values);
double GeometricMean(const std::vector<Sample>& samples);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_BENCH_H_
