#include "core/base/record_schema.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/archive.h"

namespace wary {
namespace {

// Far more than any build keeps, and few enough that no record takes long to rebuild from.
constexpr std::size_t kMostRecordedRows = 1 << 16;

// A planner lays its nodes over the states' ranges, which rounding must leave distinct.
bool OriginIsNearRanges(const Config& config, const Record& record) {
  constexpr double kFarthestInRanges = 1e6;
  for (std::size_t i = 0; i < std::min(config.states.size(), record.origin.size()); ++i) {
    const double min = config.states[i].min.value_or(0);
    const double range = config.states[i].max.value_or(0) - min;
    if (std::abs(record.origin[i] - min) > kFarthestInRanges * range) return false;
  }
  return true;
}

std::size_t ActionValues(const std::vector<Record::Run>& runs) {
  std::size_t values = 0;
  for (const Record::Run& run : runs) values += run.actions.size();
  return values;
}

// The user's unit of each entry along one index.
Vector UnitsAlong(Along index, const RecordUnits& units) {
  using enum Along;
  const Index n = units.states;
  const Index d = units.disturbances;
  const Index m = units.scale.size() - n - d;
  Vector features(1 + units.scale.size());
  features << 1, units.scale;
  switch (index) {
    case kStateValues:
    case kStates:
      return units.scale.head(n);
    case kActionValues:
    case kActions:
      return units.scale.tail(m);
    case kDisturbanceValues:
    case kDisturbances:
      return units.scale.segment(n, d);
    case kInputValues:
      return units.scale.tail(d + m);
    case kSignalValues:
    case kSignals:
      return units.scale;
    case kFeatures:
      return features;
    case kPerState:
      return units.scale.head(n).cwiseInverse();
    case kPerAction:
      return units.scale.tail(m).cwiseInverse();
    case kPerDisturbance:
      return units.scale.segment(n, d).cwiseInverse();
    case kPerSignal:
      return units.scale.cwiseInverse();
    case kPerFeature:
      return features.cwiseInverse();
    case kEachState:
      return Vector::Ones(n);
    case kEachAction:
      return Vector::Ones(m);
    case kEachFeature:
      return Vector::Ones(features.size());
    case kCost:
      return Vector::Constant(1, units.cost);
    case kAnyNumber:
      break;
  }
  return Vector::Ones(1);
}

// Goes into every part that is there.
template <typename Derived>
class PartWalker {
 public:
  template <typename T>
  void Part(const char* name, T& part) {
    Derived& self = static_cast<Derived&>(*this);
    const char* const outer = std::exchange(self.part_name, name);
    self.Enter(part);
    self.part_name = outer;
    self.Leave(part);
  }
  template <typename T>
  void Part(const char* name, std::optional<T>& part) {
    if (part) Part(name, *part);
  }
  template <typename T>
  void Part(const char* name, std::vector<T>& parts) {
    for (T& part : parts) Part(name, part);
  }

  const char* part_name = "record";

 private:
  friend Derived;
  PartWalker() = default;
};

class RecordChecker : public PartWalker<RecordChecker> {
 public:
  RecordChecker(Index states, Index actions, Index disturbances)
      : n_(states),
        m_(actions),
        inputs_(actions + disturbances),
        units_{states, {}, Vector::Ones(states + actions + disturbances), 1, disturbances} {}

  void Enter(auto& part) { VisitFields(*this, part); }
  // Its model reads the filters as if they were actions, and its policy has them for states.
  void Enter(Record::CurvedMemory& memory) {
    constexpr std::int64_t kLongestChain = 16;
    Value("time_constant", memory.time_constant);
    Require(std::min(memory.reading_filters, memory.action_filters) >= 0 &&
                std::max(memory.reading_filters, memory.action_filters) <= kLongestChain,
            "filters", "are out of range");
    if (!status_.ok()) return;
    const Index n = units_.states;
    const auto m = static_cast<Index>(m_);
    const Index filters = memory.reading_filters * n + memory.action_filters * m;
    RecordChecker model(n, filters + m, 0);
    model.Part("curved_memory.radial", memory.radial);
    model.Require(ActionValues(memory.radial.runs) <= kMostRecordedRows * model.inputs_,
                  "curved_memory.runs", "has too many steps");
    RecordChecker policy(n + filters + m, m, 0);
    policy.Part("curved_memory.regulator", memory.regulator);
    policy.Part("curved_memory.plan", memory.plan);
    Part("hints", memory.hints);
    status_.Update(model.status());
    status_.Update(policy.status());
  }

  void Array(const char* name, const Record::Numbers& values, RecordShape shape) {
    std::size_t size = 1;
    for (const Along index : shape) size *= UnitsAlong(index, units_).size();
    const bool rows = *shape.begin() == Along::kAnyNumber && size > 0;
    Require(rows ? values.size() % size == 0 : values.size() == size, name, "has the wrong size");
    for (const double value : values) Value(name, value);
  }
  template <typename T>
  void Value(const char* name, const T& value) {
    if constexpr (std::is_same_v<T, double>) Require(std::isfinite(value), name, "is not finite");
    if constexpr (std::is_same_v<T, std::int64_t>) {
      Require(value >= 0 && value <= kMaxCount, name, "is out of range");
    }
  }

  void Leave(const auto& /*part*/) {}
  void Leave(const Record::Run& run) {
    const std::size_t steps = run.actions.size() / inputs_;
    Require(run.states.size() == (steps + 1) * n_ &&
                (run.deviations.empty() || run.deviations.size() == steps * n_),
            "runs", "has rows that do not match");
  }
  void Leave(const Record::Nodes& nodes) {
    const std::size_t count = nodes.states.size() / n_;
    const std::size_t priced = nodes.costs_to_go.empty() ? 0 : count;
    Require(nodes.actions.size() == count * m_ && nodes.gains.size() == count * m_ * n_ &&
                nodes.costs_to_go.size() == priced && nodes.costates.size() == priced * n_,
            "nodes", "has rows that do not match");
  }

  void Require(bool holds, const char* name, const char* otherwise) {
    if (holds || !status_.ok()) return;
    status_ = absl::DataLossError(
        absl::StrCat("the snapshot is damaged: ", part_name, ".", name, " ", otherwise));
  }
  const absl::Status& status() const { return status_; }

 private:
  std::size_t n_, m_, inputs_;
  RecordUnits units_;
  absl::Status status_;
};

class RecordScaler : public PartWalker<RecordScaler> {
 public:
  RecordScaler(const RecordUnits& units, bool to_user) : units_(units), to_user_(to_user) {}

  void Enter(auto& part) { VisitFields(*this, part); }
  static void Enter(Record::CurvedMemory& /*memory*/) {}  // It stays in scales.

  void Array(const char* name, Record::Numbers& values, RecordShape shape) const {
    Vector unit = Vector::Ones(1);
    for (const Along index : shape) {
      unit = (UnitsAlong(index, units_) * unit.transpose()).reshaped().eval();
    }
    const Along last = *std::prev(shape.end());
    Vector origin = Vector::Zero(unit.size());
    if (last == Along::kActionValues || last == Along::kInputValues) {
      origin = units_.origin.tail(unit.size());
    }
    if (last == Along::kDisturbanceValues)
      origin = units_.origin.segment(units_.states, unit.size());
    if (last == Along::kStateValues || last == Along::kSignalValues) {
      origin = units_.origin.head(unit.size());
    }
    Index at = 0;
    for (double& value : values) {
      value = to_user_ ? origin(at) + unit(at) * value : (value - origin(at)) / unit(at);
      Value(name, value);
      if (++at == unit.size()) at = 0;
    }
  }
  static void Value(const char* /*name*/, double& value) {
    constexpr double kLargest = std::numeric_limits<double>::max();
    value = std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest);
  }
  static void Value(const char* /*name*/, const auto& /*value*/) {}
  static void Leave(const auto& /*part*/) {}

 private:
  const RecordUnits& units_;
  bool to_user_;
};

}  // namespace

absl::Status CheckRecord(const Config& resolved, Record& record) {
  RecordChecker checker(std::ssize(resolved.states), std::ssize(resolved.actions),
                        std::ssize(resolved.disturbances));
  VisitFields(checker, record);
  checker.Require(record.radial.has_value() == (resolved.approximator == Approximator::kRbf),
                  "radial", "does not match the config");
  checker.Require(record.affine || (record.radial && record.radial->answers), "affine",
                  "is missing");
  checker.Require(
      record.continuity.commands.size() == (resolved.delay_steps + 1) * resolved.actions.size(),
      "continuity.commands", "does not match delay_steps");
  const auto usable = [](double scale) { return scale > 1e-100 && scale < 1e100; };
  checker.Require(std::ranges::all_of(record.scale, usable), "scale", "is out of range");
  if (record.radial) {
    checker.Require(OriginIsNearRanges(resolved, record), "origin", "is far outside the ranges");
    const auto& runs = record.radial->answers ? record.runs : record.radial->runs;
    checker.Require(ActionValues(runs) <= kMostRecordedRows * (resolved.disturbances.size() +
                                                               resolved.actions.size()),
                    "runs", "has too many steps");
    checker.Require(record.plan.table.costs_to_go.size() <= kMostRecordedRows, "plan.table",
                    "has too many nodes");
  }
  return checker.status();
}

void ToUserUnits(const RecordUnits& from, Record& record) {
  RecordScaler scaler(from, /*to_user=*/true);
  VisitFields(scaler, record);
}

void FromUserUnits(const RecordUnits& to, Record& record) {
  RecordScaler scaler(to, /*to_user=*/false);
  VisitFields(scaler, record);
}

}  // namespace wary
