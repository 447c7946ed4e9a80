// The estimator's and the monitor's part of a Record. The watch for a change starts afresh.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "core/base/record_parts.h"
#include "core/estimate/estimator.h"
#include "core/estimate/monitor.h"
#include "core/estimate/tuning.h"

namespace wary {

void Calibration::Save(Record& record) const {
  record.intervals = {.below = Listed(below_.matrix()),
                      .above = Listed(above_.matrix()),
                      .widths = Listed(width_.matrix()),
                      .coverage = Listed(coverage_.matrix()),
                      .moments = Listed(moments_.matrix().transpose()),
                      .tails = Listed(decay_.matrix().transpose())};
  Append(shift_.matrix().transpose(), record.intervals.tails);
  AddHint("intervals_adapted", adapted_, record);
  AddHint("intervals_scored", scored_, record);
}

void Calibration::Load(const Record& record) {
  below_ = AsColumn(record.intervals.below);
  above_ = AsColumn(record.intervals.above);
  width_ = AsColumn(record.intervals.widths);
  coverage_ = AsColumn(record.intervals.coverage);
  const auto moments = AsRows(record.intervals.moments, moments_.rows());
  const Index powers = std::min(moments.rows(), moments_.cols());
  moments_.leftCols(powers) = moments.topRows(powers).transpose();
  if (const auto tails = AsRows(record.intervals.tails, decay_.rows()); tails.rows() >= 4) {
    decay_ = tails.topRows(2).transpose();
    shift_ = tails.middleRows(2, 2).transpose();
  }
  TakeHint(record, "intervals_adapted", adapted_);
  TakeHint(record, "intervals_scored", scored_);
}

void Monitor::Save(Record& record) const {
  record.continuity.outliers = outliers_;
  record.continuity.plant_changes = plant_changes_;
  record.continuity.undone_updates = undone_updates_;
  calibration_.Save(record);
  AddHint("ignorance", ignorance_, record);
  AddHint("watch_begins_in", wait_, record);
  AddHint("changed_for", changed_for_, record);
}

void Monitor::Load(const Record& record) {
  outliers_ = record.continuity.outliers;
  plant_changes_ = record.continuity.plant_changes;
  undone_updates_ = record.continuity.undone_updates;
  calibration_.Load(record);
  TakeHint(record, "ignorance", ignorance_);
  TakeHint(record, "watch_begins_in", wait_);
  TakeHint(record, "changed_for", changed_for_);
}

void Estimator::Save(Record& record) const {
  record.continuity.reading = Listed(reading_);
  // No step is learned from a doubtful reading.
  if (outlier_) record.continuity.known_commands = 0;
  AddHint("spike_lead", spike_lead_, record);
  stuck_sensor_.Save(record);
  for (Index i = 0; i < unseen_.size(); ++i) {
    if (unseen_(i) == 0) continue;
    AddHint(("unseen" + std::to_string(i)).c_str(), unseen_(i), record);
    AddHint(("unsure" + std::to_string(i)).c_str(),
            std::fmin(unsure_(i), std::numeric_limits<double>::max()), record);
  }
}

void Estimator::Load(const Record& record) {
  Restart(AsColumn(record.continuity.reading));
  TakeHint(record, "spike_lead", spike_lead_);
  stuck_sensor_.Load(record);
  unseen_ = stuck_sensor_.stuck().cast<double>() * (kLongestCoast + 1);
  for (Index i = 0; i < unseen_.size(); ++i) {
    TakeHint(record, "unseen" + std::to_string(i), unseen_(i));
    TakeHint(record, "unsure" + std::to_string(i), unsure_(i));
  }
  unseen_ = unseen_.max(0);
  unsure_ = unsure_.max(0);
}

void StuckSensor::Save(Record& record) const {
  for (Index i = 0; i < stuck_.size(); ++i) {
    if (!stuck_(i)) continue;
    record.continuity.stuck_states.push_back(static_cast<double>(i));
    record.continuity.stuck_readings = Listed(last_);
  }
}

void StuckSensor::Load(const Record& record) {
  const Record::Continuity& saved = record.continuity;
  last_ = AsColumn(saved.stuck_readings.empty() ? saved.reading : saved.stuck_readings)
              .head(last_.size());
  readings_.setConstant(saved.steps > 0 ? 1 : 0);
  for (Index i = 0; i < stuck_.size(); ++i)
    stuck_(i) = std::ranges::count(saved.stuck_states, static_cast<double>(i)) > 0;
}

}  // namespace wary
