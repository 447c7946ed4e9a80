#include "core/estimate/monitor.h"

#include <algorithm>
#include <vector>

namespace wary {
namespace {

constexpr double kIgnoranceMemory = 10;
// Until it has seen this many steps for each input, a model's errors say nothing of change.
constexpr std::int64_t kStepsPerInput = 5;

std::vector<double> ToList(const Vector& values) { return {values.begin(), values.end()}; }

}  // namespace

// A first model is rougher than one that was held through a change, so it is given longer.
Monitor::Monitor(const Problem& problem)
    : problem_(problem),
      calibration_(problem.states()),
      change_detector_(problem.states(), problem.actions()),
      wait_(3 * Youth()) {}

std::int64_t Monitor::Youth() const {
  return kStepsPerInput * (problem_.states() + problem_.actions() + 1);
}

std::optional<std::int64_t> Monitor::Watch(const Transition& step, const Vector& action,
                                           const Prediction& prediction, bool frozen) {
  calibration_.Score(step.errors);
  changed_for_ = std::max<std::int64_t>(changed_for_ - 1, 0);
  if (!frozen) {
    calibration_.Adapt(step.errors);
    const double share =
        prediction.model_variance.cwiseQuotient(step.deviations.cwiseAbs2()).mean();
    ignorance_ += (share - ignorance_) / kIgnoranceMemory;
  }
  wait_ = std::max<std::int64_t>(wait_ - 1, 0);
  if (wait_ > 0) return std::nullopt;
  return change_detector_.Observe(step.from, action, step.errors, step.deviations);
}

void Monitor::Resolve(bool changed, bool frozen) {
  wait_ = Youth();
  if (!frozen) calibration_.Restart();
  if (!changed) return;
  if (changed_for_ == 0 || !frozen) ++plant_changes_;
  changed_for_ = 2 * Youth();
}

void Monitor::Fill(Report& report) const {
  report.skewness = ToList(calibration_.Skewness());
  report.kurtosis = ToList(calibration_.Kurtosis());
  report.coverage = ToList(calibration_.Coverage());
  report.outliers = outliers_;
  report.plant_changes = plant_changes_;
  report.undone_updates = undone_updates_;
}

void Monitor::Transfer(Archive& archive) {
  archive.Part("calibration", calibration_);
  archive.Part("change_detector", change_detector_);
  archive.Number("ignorance", ignorance_);
  archive.Count("wait", wait_, kMaxCount);
  archive.Count("changed_for", changed_for_, kMaxCount);
  archive.Count("outliers", outliers_, kMaxCount);
  archive.Count("plant_changes", plant_changes_, kMaxCount);
  archive.Count("undone_updates", undone_updates_, kMaxCount);
}

}  // namespace wary
