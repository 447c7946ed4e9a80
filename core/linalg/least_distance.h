// The shortest plan w = (w₀, w₁, …) that keeps some outputs within bounds:
//
//   minimise ½ |w|² + Σ excess(k, c)² / (2 softness(c))   over steps k and outputs c,
//
// where excess(k, c) is how far Σⱼ response(k − j, c)ᵀ wⱼ lies outside its bounds. It is solved in
// the multipliers, by active sets, with a Cholesky factor that is updated as bounds come and go. So
// its work follows the number of bounds that bind, and a plan that is like the last is cheap.

#ifndef WARY_CORE_LINALG_LEAST_DISTANCE_H_
#define WARY_CORE_LINALG_LEAST_DISTANCE_H_

#include <cstdint>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// The bounds that bind, and their multipliers. Copying between two of one capacity allocates
// nothing.
struct ActiveSet {
  struct Bound {
    Index step = 0;
    Index output = 0;
    bool upper = false;
    double multiplier = 0;
  };

  explicit ActiveSet(Index capacity) : bounds(capacity) {}

  // One step has passed.
  void Shift();
  void Transfer(Archive& archive);

  std::vector<Bound> bounds;
  Index count = 0;
};

// Not thread-safe. Allocates only on construction.
class LeastDistance {
 public:
  LeastDistance(Index inputs, Index most_outputs, Index most_steps, Index most_active);

  // The problem, which the caller fills. Bounds are steps × outputs, and may be infinite.
  auto response(Index lag, Index output) {
    return responses_.col(output).segment(responses_.rows() - (lag + 1) * inputs_, inputs_);
  }
  // What an output at this step takes from each w up to it.
  auto Row(Index step, Index output) const {
    return responses_.col(output).tail((step + 1) * inputs_);
  }
  Matrix lower, upper;
  Vector softness;  // Positive.

  // Takes the problem's size, and a guess. The responses and the softness may not change after it.
  void Start(Index steps, Index outputs, const ActiveSet& guess);
  enum class Outcome : std::uint8_t { kSolved, kOutOfWork, kOutOfRoom };
  // Goes on from the last solution. `work` is in multiplications, and is spent. Whatever the
  // outcome, the plan is the best for the bounds that are active.
  Outcome Solve(double& work);

  const ActiveSet& active() const { return active_; }
  auto plan(Index step) const { return plan_.segment(step * inputs_, inputs_); }
  const Matrix& values() const { return values_; }  // Of the outputs.

 private:
  using Bound = ActiveSet::Bound;

  double Limit(const Bound& bound) const {
    return (bound.upper ? upper : lower)(bound.step, bound.output);
  }
  void Add(const Bound& bound);
  void Remove(Index position);
  // Moves the multipliers toward those that meet the active bounds exactly. Returns the position of
  // one that reached 0 on the way, or −1.
  Index Descend();
  void Evaluate();
  // The most violated bound that is not active. Its multiplier is 0 if there is none.
  Bound Worst() const;

  Index inputs_;
  Index steps_ = 0, outputs_ = 0;
  Matrix responses_;  // The longest lag first, so that each step's row is a tail of its column.
  ActiveSet active_;
  Matrix factor_;  // R, with RᵀR = the active rows' products + their softness.
  Vector wanted_, plan_, weights_;
  Matrix values_;
  Eigen::ArrayXX<bool> is_active_;
};

}  // namespace wary

#endif  // WARY_CORE_LINALG_LEAST_DISTANCE_H_
