#include "core/estimate/monitor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "core/estimate/tuning.h"

namespace wary {
namespace {

std::vector<double> ToList(const Vector& values) { return {values.begin(), values.end()}; }

}  // namespace

// A first model is rougher than one that was held through a change, so it is given longer.
Monitor::Monitor(const Problem& problem)
    : problem_(problem),
      calibration_(problem.states()),
      change_detector_(problem.states(), problem.actions()),
      wait_(3 * Youth()),
      load_(Vector::Zero(problem.states())),
      load_change_(load_),
      last_errors_(load_),
      persistence_(load_),
      whitened_(load_) {}

std::int64_t Monitor::Youth() const { return kStepsPerInput * problem_.features(); }

void Monitor::Score(const Transition& step, const Prediction& prediction, bool frozen) {
  calibration_.Score(step.errors);
  changed_for_ = std::max<std::int64_t>(changed_for_ - 1, 0);
  load_change_ = step.to - problem_.cost.setpoint;
  problem_.Wrap(load_change_);
  const bool missed =
      step.errors.cwiseAbs2().maxCoeff() > kGrossSquare / 2 &&
      problem_.cost.OfDeviation(load_change_) > problem_.cost.state_hessian().trace() / 2;
  misses_ += ((missed ? 1 : 0) - misses_) / kPoorMemory;
  if (frozen) return;
  calibration_.Adapt(step.errors, problem_.risk);
  const double share = prediction.model_variance.cwiseQuotient(step.deviations.cwiseAbs2()).mean();
  ignorance_ += (share - ignorance_) / kIgnoranceMemory;
}

bool Monitor::poor_control() const { return misses_ > 0.5; }

// A load that comes hard on another must be that one going away. Otherwise the errors only pass for
// loads because the action moves slowly.
bool Monitor::IsLoad(const Alarm& alarm) {
  load_change_ = change_detector_.offset();
  return alarm.constant && (load_steps_ == 0 || (load_ + load_change_).norm() < load_.norm() / 2);
}

// A state without a cost may be the weather, whose smooth errors would pass for a change again and
// again. So only what is new in its errors counts, where they have long been alike from step to
// step.
void Monitor::Whiten(const Vector& errors) {
  whitened_ = errors;
  for (Index i = 0; i < errors.size(); ++i) {
    if (problem_.cost.Weighs(i)) continue;
    const double last = std::exchange(last_errors_(i), errors(i));
    // The chance that two Gaussian errors have the same sign gives their correlation.
    whitened_(i) -= std::sin(std::numbers::pi / 2 * std::max(persistence_(i), 0.0)) * last;
    persistence_(i) += ((last * errors(i) > 0 ? 1 : -1) - persistence_(i)) / kShortestMemory;
  }
}

std::optional<std::int64_t> Monitor::Watch(const Transition& step, const Vector& action,
                                           bool takes_loads) {
  if (!takes_loads) load_steps_ = 0;
  Whiten(step.errors);
  wait_ = std::max<std::int64_t>(wait_ - 1, 0);
  if (wait_ > 0) return std::nullopt;
  const std::optional<Alarm> alarm =
      change_detector_.Observe(step.from, action, whitened_, step.deviations);
  if (alarm && (!takes_loads || !IsLoad(*alarm))) {
    load_steps_ = 0;
    return alarm->since;
  }
  if (alarm) {
    load_ = load_change_;
    load_steps_ = 1;
    load_age_ = alarm->since;
  } else if (load_steps_ > 0) {
    // Refines it by the mean of the errors since.
    load_change_ =
        step.errors.cwiseMax(-kLargestScore).cwiseMin(kLargestScore).cwiseProduct(step.deviations) /
        static_cast<double>(++load_steps_);
    if (static_cast<double>(load_steps_) > kShortestMemory * kMemoryRatio) load_steps_ = 0;
  }
  return std::nullopt;
}

void Monitor::Restart() {
  wait_ = Youth();
  load_steps_ = 0;
  calibration_.Restart();
  change_detector_.Reset();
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
  archive.Number("misses", misses_);
  archive.Array("load", load_);
  archive.Array("last_errors", last_errors_);
  archive.Array("persistence", persistence_);
  archive.Count("load_steps", load_steps_, kMaxCount);
  archive.Count("outliers", outliers_, kMaxCount);
  archive.Count("plant_changes", plant_changes_, kMaxCount);
  archive.Count("undone_updates", undone_updates_, kMaxCount);
}

}  // namespace wary
