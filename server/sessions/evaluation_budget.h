// The memory and the work that one long Evaluate may have. Both are projected from its first
// points, so that they follow whatever a session's networks cost, and a refusal comes early.

#ifndef WARY_SERVER_SESSIONS_EVALUATION_BUDGET_H_
#define WARY_SERVER_SESSIONS_EVALUATION_BUDGET_H_

#include "absl/functional/function_ref.h"
#include "server/ops/clock.h"
#include "server/ops/memory_limit.h"
#include "server/sessions/core_share.h"
#include "wary/v1/controller_service.pb.h"

namespace wary {

// Belongs to the thread that evaluates.
class EvaluationBudget {
 public:
  EvaluationBudget(int points, MemoryLimit& memory, CoreShare& cores);

  // Call before each point. Once the call has proved long, this waits for a share of the cores.
  // RESOURCE_EXHAUSTED if the results would not fit, and INVALID_ARGUMENT for too much work.
  absl::Status Allow(const v1::EvaluateResponse& so_far, absl::FunctionRef<bool()> gone);

 private:
  absl::Status Reserve(const v1::Evaluation& result);

  const int points_;
  MemoryLimit& memory_;
  CoreShare& cores_;
  const Clock::duration cpu_at_start_;
  Clock::time_point slice_end_;
  MemoryLimit::Reservation reservation_;
  CoreShare::Core core_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_EVALUATION_BUDGET_H_
