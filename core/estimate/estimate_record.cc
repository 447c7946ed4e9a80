// The estimator's and the monitor's part of a Record. The watch for a change starts afresh.

#include <algorithm>

#include "core/base/record_parts.h"
#include "core/estimate/estimator.h"
#include "core/estimate/monitor.h"

namespace wary {

void Calibration::Save(Record& record) const {
  record.intervals = {.below = Listed(below_.matrix()),
                      .above = Listed(above_.matrix()),
                      .widths = Listed(width_.matrix()),
                      .coverage = Listed(coverage_.matrix()),
                      .moments = Listed(moments_.matrix().transpose())};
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
  if (outlier_ || stuck_) record.continuity.known_commands = 0;
  AddHint("spike_lead", spike_lead_, record);
}

void Estimator::Load(const Record& record) {
  Restart(AsColumn(record.continuity.reading));
  TakeHint(record, "spike_lead", spike_lead_);
}

}  // namespace wary
