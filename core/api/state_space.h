// The model in charge as a linear plant, with its memory if it has one, for looking many steps
// ahead.

#ifndef WARY_CORE_API_STATE_SPACE_H_
#define WARY_CORE_API_STATE_SPACE_H_

#include <vector>

#include "core/algebra.h"
#include "core/problem/local.h"
#include "core/runtime/curved_memory.h"
#include "core/runtime/memory_learner.h"
#include "core/types.h"

namespace wary {

// In deviations:   s' = a s + b u + input η,   u = gain s.   The readings are part of s.
struct StateSpace {
  auto readings(const Matrix& columns) const {
    return columns.middleRows(first_reading, input.cols());
  }
  Matrix Closed() const;

  Matrix a, b, input, gain;
  Index first_reading = 0;
  // How s first moves after a lasting change of each measured disturbance, a step later.
  Matrix by_disturbance = {};
};

// From a model without memory.
StateSpace ToStateSpace(const LocalModel& model, const Matrix& gain);
// From one with memory. With `forecaster`, of the model that predicts, which has no gain.
StateSpace ToStateSpace(const MemoryLearner& memory, bool forecaster);
// From RBF networks with memory, linearised as `lifted`.
StateSpace ToStateSpace(const CurvedMemory& memory, const LocalModel& lifted);

// How each reading follows each lasting change, in Problem's coordinates. `move` has a column for
// each: the first move of s.
std::vector<Response> StepResponses(const StateSpace& plant, Matrix move);

// The factor by which the closed loop's motion grows per step, squared. Unlike an eigenvalue, it
// leaves out the states that merely stay where they are put.
double MotionGrowth(const StateSpace& plant);

}  // namespace wary

#endif  // WARY_CORE_API_STATE_SPACE_H_
