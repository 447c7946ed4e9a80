// Helps to fill and to read the parts of a Record, in whichever units it then has.

#ifndef WARY_CORE_BASE_RECORD_PARTS_H_
#define WARY_CORE_BASE_RECORD_PARTS_H_

#include <algorithm>
#include <cmath>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/record.h"

namespace wary {

// Row by row.
inline void Append(MatrixView values, Record::Numbers& numbers) {
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) numbers.push_back(values(i, j));
  }
}

inline Record::Numbers Listed(MatrixView values) {
  Record::Numbers numbers;
  Append(values, numbers);
  return numbers;
}

inline Eigen::Map<const Vector> AsColumn(const Record::Numbers& numbers) {
  return {numbers.data(), std::ssize(numbers)};
}

inline Eigen::Map<const RowMajorMatrix> AsRows(const Record::Numbers& numbers, Index columns) {
  return {numbers.data(), std::ssize(numbers) / columns, columns};
}

// Adds a node, whose law is [u K].
inline void AppendNode(VectorView state, MatrixView law, Record::Nodes& nodes) {
  Append(state, nodes.states);
  Append(law.col(0), nodes.actions);
  Append(law.rightCols(state.size()), nodes.gains);
}

// The law [u K] of a node.
inline Matrix LawAt(const Record::Nodes& nodes, Index node, Index states, Index actions) {
  Matrix law(actions, 1 + states);
  law << AsRows(nodes.actions, actions).row(node).transpose(),
      AsRows(nodes.gains, states).middleRows(node * actions, actions);
  return law;
}

inline void AddHint(const char* name, auto value, Record& record) {
  record.hints.push_back({name, static_cast<double>(value)});
}

// Leaves the value alone if there is no such hint. An integer is held to 0 … `most`.
template <typename T>
void TakeHint(const Record& record, std::string_view name, T& value,
              double most = static_cast<double>(kMaxCount)) {
  const auto hint = std::ranges::find(record.hints, name, &Record::Hint::name);
  if (hint == record.hints.end()) return;
  value = static_cast<T>(std::is_integral_v<T> ? std::clamp(hint->value, 0.0, most) : hint->value);
}

// Joins steps, oldest first, into runs.
class RunWriter {
 public:
  // `periods` is 0 for a state that is not periodic.
  RunWriter(Vector periods, std::vector<Record::Run>& runs)
      : periods_(std::move(periods)), runs_(runs) {}

  // The next step starts a run.
  void Break() { open_ = false; }

  // A step also starts one unless it begins where the last ended, give or take whole periods.
  void Add(VectorView point, VectorView change, VectorView deviations = Vector()) {
    const auto state = point.head(change.size());
    if (!open_ || !JoinAt(state)) {
      end_ = state;
      Append(end_, runs_.emplace_back().states);
    }
    end_ += change;
    Append(end_, runs_.back().states);
    Append(point.tail(point.size() - change.size()), runs_.back().actions);
    Append(deviations, runs_.back().deviations);
    open_ = true;
  }

 private:
  // Takes the rounding out of end_, so that it does not add up.
  bool JoinAt(VectorView state) {
    constexpr double kRounding = 1e-6;  // Steps may have been kept in single precision.
    for (Index i = 0; i < state.size(); ++i) {
      const double gap = state(i) - end_(i);
      const double left = periods_(i) > 0 ? std::remainder(gap, periods_(i)) : gap;
      if (!(std::abs(left) <= kRounding * (std::abs(state(i)) + periods_(i)) + 1e-12)) return false;
      end_(i) += left;
    }
    return true;
  }

  Vector periods_;
  std::vector<Record::Run>& runs_;
  Vector end_;
  bool open_ = false;
};

// Calls visit(state, action, change, deviations) for each step, oldest first. A periodic state may
// be any number of periods outside its range, and `deviations` may be empty.
void ForEachStep(const std::vector<Record::Run>& runs, Index states, Index actions, auto visit) {
  Vector change(states);
  for (const Record::Run& run : runs) {
    const Index known = run.deviations.empty() ? 0 : states;
    for (Index k = 0; k * actions < std::ssize(run.actions); ++k) {
      const auto state = AsColumn(run.states).segment(k * states, states);
      change = AsColumn(run.states).segment((k + 1) * states, states) - state;
      visit(state, AsColumn(run.actions).segment(k * actions, actions), change,
            AsColumn(run.deviations).segment(k * known, known));
    }
  }
}

}  // namespace wary

#endif  // WARY_CORE_BASE_RECORD_PARTS_H_
