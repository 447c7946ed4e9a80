#include "core/runtime/disturbance_gauge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/record_parts.h"
#include "core/model/memory/tuning.h"

namespace wary {

DisturbanceGauge::DisturbanceGauge(Axes& axes, Problem& problem)
    : axes_(axes),
      problem_(problem),
      next_(problem.disturbance),
      reach_(next_),
      doubted_(next_),
      live_(next_),
      live_reach_(next_) {}

bool DisturbanceGauge::Read(std::span<const double> values, std::span<const std::int32_t> missing) {
  bool doubts = false;
  for (Index k = 0; k < std::ssize(values); ++k) {
    if (std::ranges::count(missing, problem_.states() + k) > 0) continue;
    if (reach_(k) == 0) axes_.origin(k) = values[k];
    reach_(k) = std::max(reach_(k), 1.0);
    const double value = axes_.ToProblem(k, values[k]);
    const bool wild = std::abs(value) > kWildMotion * reach_(k) && doubted_(k) == 0;
    doubted_(k) = wild ? 1 : 0;
    doubts = doubts || wild;
    if (wild) continue;
    next_(k) = value;
    reach_(k) = std::max(reach_(k), std::abs(value));
  }
  return doubts;
}

void DisturbanceGauge::BeginLog() {
  if (std::exchange(in_log_, true)) return;
  live_ = next_;
  live_reach_ = reach_;
}

void DisturbanceGauge::EndLog() {
  if (!std::exchange(in_log_, false)) return;
  next_ = (live_reach_.array() > 0).select(live_, next_);
  Apply();
}

void DisturbanceGauge::Save(Record& record) const {
  record.continuity.disturbance = Listed(next_);
  record.continuity.disturbance_reach = Listed(reach_);
}

void DisturbanceGauge::Load(const Record& record) {
  next_ = AsColumn(record.continuity.disturbance);
  reach_ = AsColumn(record.continuity.disturbance_reach);
  Apply();
}

void DisturbanceGauge::Transfer(Archive& archive) {
  archive.Array("origin", axes_.origin);
  archive.Array("values", next_);
  archive.Array("reach", reach_);
  archive.Array("doubted", doubted_);
  Apply();
}

}  // namespace wary
