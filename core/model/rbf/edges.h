// What the plant has shown of the edges of its operating region.

#ifndef WARY_CORE_MODEL_RBF_EDGES_H_
#define WARY_CORE_MODEL_RBF_EDGES_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// A state that lands exactly on the end of its range, and has never passed it, has met a hard stop,
// which no smooth network should try to fit. Keeps a reference to the Problem.
class RbfEdges {
 public:
  explicit RbfEdges(const Problem& problem);

  // Takes in a step that was expected, stops aside, to end at `expected`. Returns whether a stop
  // cut it short.
  bool Observe(VectorView state, VectorView next, VectorView expected);

  // The stops, or infinity.
  const Vector& floor() const { return floor_; }
  const Vector& ceiling() const { return ceiling_; }

  // How far the state lies beyond the region, in half ranges, squared.
  double Remoteness(VectorView state) const {
    return Beyond(state, problem_.state_min, problem_.state_max);
  }
  // The same, beyond every step so far as well.
  double Extrapolation(VectorView state) const { return Beyond(state, lowest_, highest_); }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  void FindStops();
  double Beyond(VectorView state, const Vector& low, const Vector& high) const;

  const Problem& problem_;
  Vector lowest_, highest_;  // Of the states that steps started from.
  // For each state, 1 once it has landed on that end of its range.
  Vector touched_min_, touched_max_;
  Vector floor_, ceiling_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_EDGES_H_
