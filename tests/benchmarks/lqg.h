// The oracle for a process loop: offset-free LQG on its true model.

#ifndef WARY_TESTS_BENCHMARKS_LQG_H_
#define WARY_TESTS_BENCHMARKS_LQG_H_

#include "client/plants/process_loops.h"
#include "tests/benchmarks/recording.h"

namespace wary::bench {

// A Kalman filter that takes the load for a random walk, of deviation `drift` a step; a predictor
// across the dead time; and the regulator for the loop's own weights. Good for one run.
Driver TrueModelLqg(const plants::ProcessLoop& loop, double drift);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_LQG_H_
