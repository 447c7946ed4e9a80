// The best policy of a plant with two states and one action, from its true model.

#ifndef WARY_TESTS_BENCHMARKS_VALUE_ITERATION_H_
#define WARY_TESTS_BENCHMARKS_VALUE_ITERATION_H_

#include <vector>

#include "client/plants/plant.h"
#include "client/plants/rollout.h"

namespace wary {

struct ValueIterationOptions {
  int grid_points = 401;     // Along each state.
  bool noise_blind = false;  // Plans as if the plant had no noise.
};

// Solves Bellman's equation on a grid over the states' ranges, which takes a second or two. Both
// states and the action must have a min and a max.
ControlLaw SolveByValueIteration(const Plant& plant, const ValueIterationOptions& options = {});

// Pendulum-v1's states after Gymnasium's reset(seed=1000) to reset(seed=1019).
std::vector<Vector> GymnasiumPendulumStarts();

}  // namespace wary

#endif  // WARY_TESTS_BENCHMARKS_VALUE_ITERATION_H_
