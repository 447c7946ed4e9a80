// The one list of a Record's fields, with the shape and the unit of each. Checking a record,
// changing its units and storing it all follow from this list.
//
// To add a field, add it to record.h, here and to record.proto under the same name. Older records
// lack it, so it must be in an optional part, or have kAnyNumber of rows, or do well at 0.

#ifndef WARY_CORE_BASE_RECORD_SCHEMA_H_
#define WARY_CORE_BASE_RECORD_SCHEMA_H_

#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "core/algebra.h"
#include "core/config.h"
#include "core/record.h"

namespace wary {

// One index of an array, and what it adds to the unit of the entries. Features are (1, z).
enum class Along : std::uint8_t {
  kAnyNumber,  // Only first.
  // Positions, which have an origin. Only last.
  kStateValues,
  kActionValues,
  kDisturbanceValues,
  kInputValues,  // (d, u)
  kSignalValues,
  // Differences, and slopes in them.
  kStates,
  kActions,
  kDisturbances,
  kSignals,
  kFeatures,
  kPerState,
  kPerAction,
  kPerDisturbance,
  kPerSignal,
  kPerFeature,
  // No unit.
  kEachState,
  kEachAction,
  kEachFeature,
  kCost,  // One entry.
};
using RecordShape = std::initializer_list<Along>;

// A visitor has Array(name, numbers, shape), Value(name, scalar), and Part(name, part) for a
// struct, an optional one or a vector of them.
void VisitFields(auto& visitor, Record::Run& run) {
  using enum Along;
  visitor.Array("states", run.states, {kAnyNumber, kStateValues});
  visitor.Array("actions", run.actions, {kAnyNumber, kInputValues});
  visitor.Array("deviations", run.deviations, {kAnyNumber, kStates});
}

void VisitFields(auto& visitor, Record::Affine& model) {
  using enum Along;
  visitor.Value("steps", model.steps);
  visitor.Value("lifetime_steps", model.lifetime_steps);
  visitor.Value("steps_dropped", model.steps_dropped);
  visitor.Array("centre", model.centre, {kSignalValues});
  visitor.Array("weights", model.weights, {kStates, kPerFeature});
  visitor.Array("prior_mean", model.prior_mean, {kStates, kPerFeature});
  visitor.Array("prior_deviations", model.prior_deviations, {kStates, kPerFeature});
  visitor.Array("least_prior_deviations", model.least_prior_deviations, {kStates, kPerFeature});
  visitor.Array("information_roots", model.information_roots, {kPerState, kEachFeature, kFeatures});
  visitor.Array("information_targets", model.information_targets, {kEachState, kEachFeature});
  visitor.Array("load", model.load, {kAnyNumber, kStates});
  visitor.Array("noise_terms", model.noise_terms, {kAnyNumber, kStates, kPerFeature});
  visitor.Array("additive_covariance", model.additive_covariance, {kStates, kStates});
  visitor.Array("mean_covariance", model.mean_covariance, {kStates, kStates});
}

void VisitFields(auto& visitor, Record::Radial& model) {
  using enum Along;
  visitor.Value("answers", model.answers);
  visitor.Value("steps", model.steps);
  visitor.Part("runs", model.runs);
  visitor.Array("radii", model.radii, {kSignals});
  visitor.Array("length_scales", model.length_scales, {kEachState, kSignals});
  visitor.Array("amplitudes", model.amplitudes, {kStates});
  visitor.Array("prior_mean", model.prior_mean, {kAnyNumber, kStates});
  visitor.Array("prior_deviations", model.prior_deviations, {kAnyNumber, kStates});
  visitor.Array("additive_covariance", model.additive_covariance, {kStates, kStates});
  visitor.Array("visited_min", model.visited_min, {kStateValues});
  visitor.Array("visited_max", model.visited_max, {kStateValues});
  visitor.Array("touched_min", model.touched_min, {kEachState});
  visitor.Array("touched_max", model.touched_max, {kEachState});
}

void VisitFields(auto& visitor, Record::Regulator& law) {
  using enum Along;
  visitor.Array("steady_state", law.steady_state, {kStateValues});
  visitor.Array("steady_action", law.steady_action, {kActionValues});
  visitor.Array("gain", law.gain, {kActions, kPerState});
  visitor.Array("costate", law.costate, {kCost, kPerState});
  visitor.Array("costate_slope", law.costate_slope, {kCost, kPerState, kPerState});
  visitor.Array("action_curvature", law.action_curvature, {kCost, kPerAction, kPerAction});
  visitor.Array("limit_prices", law.limit_prices, {kCost, kPerAction});
  visitor.Array("disturbance", law.disturbance, {kStates});
}

void VisitFields(auto& visitor, Record::Nodes& nodes) {
  using enum Along;
  visitor.Array("states", nodes.states, {kAnyNumber, kStateValues});
  visitor.Array("actions", nodes.actions, {kAnyNumber, kActionValues});
  visitor.Array("gains", nodes.gains, {kAnyNumber, kActions, kPerState});
  visitor.Array("costs_to_go", nodes.costs_to_go, {kAnyNumber, kCost});
  visitor.Array("costates", nodes.costates, {kAnyNumber, kCost, kPerState});
}

void VisitFields(auto& visitor, Record::Plan& plan) {
  using enum Along;
  visitor.Part("table", plan.table);
  visitor.Part("paths", plan.paths);
  visitor.Array("terminal_states", plan.terminal_states, {kAnyNumber, kStateValues});
  visitor.Array("survived_bounds", plan.survived_bounds, {kAnyNumber, kStateValues});
}

void VisitFields(auto& visitor, Record::FilterBank& bank) {
  using enum Along;
  visitor.Value("time_constant", bank.time_constant);
  visitor.Value("steps", bank.steps);
  visitor.Array("centre", bank.centre, {kStateValues});
  visitor.Array("reading_filters", bank.reading_filters, {kAnyNumber, kStates});
  visitor.Array("disturbance_filters", bank.disturbance_filters, {kAnyNumber, kDisturbances});
  visitor.Array("action_filters", bank.action_filters, {kAnyNumber, kActions});
  visitor.Array("root_constants", bank.root_constants, {kAnyNumber});
  visitor.Array("root_levels", bank.root_levels, {kAnyNumber, kSignals});
  visitor.Array("root_reading_filters", bank.root_reading_filters, {kAnyNumber, kStates});
  visitor.Array("root_disturbance_filters", bank.root_disturbance_filters,
                {kAnyNumber, kDisturbances});
  visitor.Array("root_action_filters", bank.root_action_filters, {kAnyNumber, kActions});
  visitor.Array("root_changes", bank.root_changes, {kAnyNumber, kStates});
}

void VisitFields(auto& visitor, Record::Memory& memory) {
  using enum Along;
  visitor.Value("answers", memory.answers);
  visitor.Value("closed", memory.closed);
  visitor.Value("dithered", memory.dithered);
  visitor.Value("follows", memory.follows);
  visitor.Value("steps", memory.steps);
  visitor.Value("closed_after", memory.closed_after);
  visitor.Array("readings", memory.readings, {kAnyNumber, kStateValues});
  visitor.Array("disturbances", memory.disturbances, {kAnyNumber, kDisturbanceValues});
  visitor.Array("sent", memory.sent, {kAnyNumber, kActionValues});
  visitor.Array("acting", memory.acting, {kAnyNumber, kActionValues});
  visitor.Array("weights", memory.weights, {kAnyNumber});
  visitor.Array("restarts", memory.restarts, {kAnyNumber});
  visitor.Part("banks", memory.banks);
  visitor.Value("bank", memory.bank);
  visitor.Array("reading_gains", memory.reading_gains, {kAnyNumber, kPerState, kActions});
  visitor.Array("disturbance_gains", memory.disturbance_gains,
                {kAnyNumber, kPerDisturbance, kActions});
  visitor.Array("action_gains", memory.action_gains, {kAnyNumber, kPerAction, kActions});
  visitor.Array("error_gain", memory.error_gain, {kPerState, kActions});
  visitor.Array("last_action_gain", memory.last_action_gain, {kPerAction, kActions});
  visitor.Array("action_curvature", memory.action_curvature, {kCost, kPerAction, kPerAction});
  visitor.Array("noise_growth", memory.noise_growth, {kPerAction});
  visitor.Array("mean_action", memory.mean_action, {kActionValues});
  visitor.Array("rest_action", memory.rest_action, {kActionValues});
  visitor.Array("reach", memory.reach, {kActions});
  visitor.Array("probe", memory.probe, {kActions});
}

void VisitFields(auto& visitor, Record::Intervals& intervals) {
  using enum Along;
  visitor.Array("below", intervals.below, {kEachState});
  visitor.Array("above", intervals.above, {kEachState});
  visitor.Array("widths", intervals.widths, {kEachState});
  visitor.Array("coverage", intervals.coverage, {kEachState});
  visitor.Array("moments", intervals.moments, {kAnyNumber, kEachState});
  visitor.Array("tails", intervals.tails, {kAnyNumber, kEachState});
}

void VisitFields(auto& visitor, Record::Continuity& now) {
  using enum Along;
  visitor.Value("steps", now.steps);
  visitor.Value("random_draws", now.random_draws);
  visitor.Array("reading", now.reading, {kStateValues});
  visitor.Array("disturbance", now.disturbance, {kDisturbanceValues});
  visitor.Array("disturbance_reach", now.disturbance_reach, {kDisturbances});
  visitor.Array("commands", now.commands, {kAnyNumber, kActionValues});
  // Never converted, because rounding could break a rate limit.
  visitor.Array("last_action", now.last_action, {kEachAction});
  visitor.Value("known_commands", now.known_commands);
  visitor.Value("commanded", now.commanded);
  visitor.Value("episode_over", now.episode_over);
  visitor.Value("watched", now.watched);
  visitor.Value("fell_back", now.fell_back);
  visitor.Array("rest_action", now.rest_action, {kActionValues});
  visitor.Array("trim", now.trim, {kActionValues});
  visitor.Array("takeover_offset", now.takeover_offset, {kActions});
  visitor.Value("takeover_share", now.takeover_share);
  visitor.Value("initial_gain_share", now.initial_gain_share);
  visitor.Array("stuck_states", now.stuck_states, {kAnyNumber});
  visitor.Array("stuck_readings", now.stuck_readings, {kAnyNumber, kStateValues});
  visitor.Value("outliers", now.outliers);
  visitor.Value("plant_changes", now.plant_changes);
  visitor.Value("undone_updates", now.undone_updates);
}

void VisitFields(auto& visitor, Record::Hint& hint) {
  visitor.Value("name", hint.name);
  visitor.Value("value", hint.value);
}

void VisitFields(auto& visitor, Record::CurvedMemory& memory) {
  visitor.Value("answers", memory.answers);
  visitor.Value("proved", memory.proved);
  visitor.Value("time_constant", memory.time_constant);
  visitor.Value("reading_filters", memory.reading_filters);
  visitor.Value("action_filters", memory.action_filters);
  visitor.Part("radial", memory.radial);
  visitor.Part("regulator", memory.regulator);
  visitor.Part("plan", memory.plan);
  visitor.Part("hints", memory.hints);
}

void VisitFields(auto& visitor, Record& record) {
  visitor.Array("origin", record.origin, {Along::kSignalValues});
  visitor.Array("scale", record.scale, {Along::kSignals});
  visitor.Part("runs", record.runs);
  visitor.Part("affine", record.affine);
  visitor.Part("radial", record.radial);
  visitor.Part("regulator", record.regulator);
  visitor.Part("plan", record.plan);
  visitor.Part("memory", record.memory);
  visitor.Part("curved_memory", record.curved_memory);
  visitor.Part("intervals", record.intervals);
  visitor.Part("continuity", record.continuity);
  visitor.Part("hints", record.hints);
}

// DATA_LOSS, naming the field, unless every array has its shape, every number is finite, every
// count is in range, and there is a model of the kind that the config asks for.
absl::Status CheckRecord(const Config& resolved, Record& record);

// Coordinates in which a signal is (value − origin) / scale, and a cost is divided by `cost`.
struct RecordUnits {
  Index states = 0;
  Vector origin, scale;  // Of z.
  double cost = 1;
  Index disturbances = 0;
};

// Each changes a record of the right shape in place, and leaves every number finite.
void ToUserUnits(const RecordUnits& from, Record& record);
void FromUserUnits(const RecordUnits& to, Record& record);

}  // namespace wary

#endif  // WARY_CORE_BASE_RECORD_SCHEMA_H_
