// Keeps the Problem's disturbances at their latest believable measurements.

#ifndef WARY_CORE_RUNTIME_DISTURBANCE_GAUGE_H_
#define WARY_CORE_RUNTIME_DISTURBANCE_GAUGE_H_

#include <cstdint>
#include <span>

#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/runtime/units.h"

namespace wary {

// A value that is missing holds the last. So does one far beyond all that came before, until the
// next bears it out. Keeps references to its arguments. Allocates only on construction.
class DisturbanceGauge {
 public:
  DisturbanceGauge(Axes& axes, Problem& problem);

  // Takes a step's values, in the user's units, or none. Returns whether any was not believed.
  bool Read(std::span<const double> values, std::span<const std::int32_t> missing);
  // Whether Apply() would change the Problem. It must wait until the last step has been learned.
  bool moved() const { return next_ != problem_.disturbance; }
  void Apply() { problem_.disturbance = next_; }

  // A log's values do not outlast it, where the plant's own are known.
  void BeginLog();
  void EndLog();

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  Axes& axes_;
  Problem& problem_;
  Vector next_;
  Vector reach_;    // The furthest that each has been from its origin, and at least 1; or 0.
  Vector doubted_;  // 1 if the last value was not believed.
  bool in_log_ = false;
  Vector live_, live_reach_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_DISTURBANCE_GAUGE_H_
