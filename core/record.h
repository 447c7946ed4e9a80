// What a controller has learned, in a form that outlives the code: evidence, and the policy in
// force, in the user's own units. Any later build can rebuild a controller from its config and
// this. Matrices are row-major. There are n states x, m actions u and maybe measured disturbances
// d, and z = (x, d, u).
//
// proto/wary/v1/record.proto has the same fields, and gives the shape and the meaning of each.

#ifndef WARY_CORE_RECORD_H_
#define WARY_CORE_RECORD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wary {

struct Record {
  using Numbers = std::vector<double>;

  // Steps that followed each other without a break.
  struct Run {
    Numbers states;   // One more than there are steps.
    Numbers actions;  // (d, u), as they acted on the plant, after any delay.
    Numbers deviations;
  };

  // x' − x = weights φ + noise, where φ = (1, z − centre).
  struct Affine {
    std::int64_t steps = 0;
    std::int64_t lifetime_steps = 0;
    bool steps_dropped = false;
    Numbers centre, weights;
    Numbers prior_mean, prior_deviations, least_prior_deviations;
    Numbers information_roots, information_targets;
    Numbers load;
    Numbers noise_terms, additive_covariance, mean_covariance;
  };

  // x' − x is a Gaussian process in z.
  struct Radial {
    bool answers = false;
    std::int64_t steps = 0;
    std::vector<Run> runs;
    Numbers radii, length_scales, amplitudes, prior_mean, prior_deviations;
    Numbers additive_covariance;
    Numbers visited_min, visited_max, touched_min, touched_max;
  };

  // u = steady_action + gain (x − steady_state).
  struct Regulator {
    Numbers steady_state, steady_action, gain;
    Numbers costate, costate_slope, action_curvature, limit_prices;
    Numbers disturbance;
  };

  // The policy around each of some states.
  struct Nodes {
    Numbers states, actions, gains, costs_to_go, costates;
  };

  struct Plan {
    Nodes table;
    std::vector<Nodes> paths;
    Numbers terminal_states, survived_bounds;
  };

  // Past readings and actions in a chain of filters, and the evidence gathered on them.
  struct FilterBank {
    double time_constant = 0;
    double steps = 0;
    Numbers centre, reading_filters, disturbance_filters, action_filters;
    Numbers root_constants, root_levels, root_reading_filters, root_disturbance_filters,
        root_action_filters, root_changes;
  };

  struct Memory {
    bool answers = false;
    bool closed = false;
    bool dithered = false;
    bool follows = false;
    std::int64_t steps = 0;
    double closed_after = 0;
    Numbers readings, disturbances, sent, acting, weights, restarts;
    std::vector<FilterBank> banks;
    std::int64_t bank = 0;
    Numbers reading_gains, disturbance_gains, action_gains, error_gain, last_action_gain,
        action_curvature;
    Numbers noise_growth, mean_action;
    Numbers rest_action, reach, probe;
  };

  struct Intervals {
    Numbers below, above, widths, coverage, moments, tails;
  };

  // What the next step needs in order to follow the last.
  struct Continuity {
    std::int64_t steps = 0;
    std::int64_t random_draws = 0;
    Numbers reading, commands, last_action;
    Numbers disturbance, disturbance_reach;
    std::int64_t known_commands = 0;
    bool commanded = false;
    bool episode_over = false;
    bool watched = false;
    bool fell_back = false;
    Numbers rest_action, trim, takeover_offset;
    double takeover_share = 0;
    double initial_gain_share = 0;
    Numbers stuck_states, stuck_readings;
    std::int64_t outliers = 0;
    std::int64_t plant_changes = 0;
    std::int64_t undone_updates = 0;
  };

  // A running estimate without a unit, which spares a rebuilt controller some settling. A build
  // ignores those that it does not know, and does without those that are missing.
  struct Hint {
    std::string name;
    double value = 0;
  };

  // RBF networks that read filters, and the policy on them. These are in scales, not the user's
  // units, and have sizes of their own.
  struct CurvedMemory {
    bool answers = false;
    bool proved = false;
    double time_constant = 0;
    std::int64_t reading_filters = 0;
    std::int64_t action_filters = 0;
    Radial radial;
    Regulator regulator;
    Plan plan;
    std::vector<Hint> hints;
  };

  Numbers origin, scale;
  std::vector<Run> runs;  // Oldest first.
  std::optional<Affine> affine;
  std::optional<Radial> radial;
  Regulator regulator;
  Plan plan;
  std::optional<Memory> memory;
  std::optional<CurvedMemory> curved_memory;
  Intervals intervals;
  Continuity continuity;
  std::vector<Hint> hints;
};

}  // namespace wary

#endif  // WARY_CORE_RECORD_H_
