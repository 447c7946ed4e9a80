// A session's report as one linear plant and one linear policy, in the user's units.

#ifndef WARY_CLIENT_CLI_DESIGN_LEARNED_MODEL_H_
#define WARY_CLIENT_CLI_DESIGN_LEARNED_MODEL_H_

#include "core/algebra.h"
#include "core/config.h"
#include "core/types.h"

namespace wary::cli {

// In deviations from the steady state, with y the readings, u the actions, v the last u, and a
// prime for the next step:
//   z' = transition z + from_reading (y' − y) + from_action (u − v)
//   y' = plant(y, z, v) + action_effect u,   with u taken `delay` steps late
//   u  = policy(y, z, v),                    with y predicted over the delay
// Without memory z is empty. With it, any dead time is in z.
struct LearnedModel {
  // reading y + memory z + last_action v.
  struct Map {
    Matrix reading, memory, last_action;
  };

  // The config must be the resolved one of the session that made the report.
  LearnedModel(const Config& config, const Report& report);

  // The readings, a column for each of the steps that follow a lasting change of the actions.
  Matrix StepResponse(const Vector& change, int steps) const;

  Matrix transition, from_reading, from_action;
  Map plant, policy;
  Matrix action_effect;
  int delay = 0;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_DESIGN_LEARNED_MODEL_H_
