#include "core/config.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/algebra.h"
#include "core/base/clamp.h"
#include "core/base/status_macros.h"
#include "core/problem/risk.h"

namespace wary {
namespace {

constexpr double kLinearDiscount = 1;
constexpr double kRbfDiscount = 0.999;
constexpr double kLeastRisk = 1e-9;
constexpr double kMostRisk = 0.25;
constexpr std::size_t kMaxNameBytes = 128;

// Wide enough for any unit, yet fourth powers of their ratios stay within a double.
constexpr double kMaxMagnitude = 1e30;
constexpr double kMinMagnitude = 1e-30;
constexpr double kMaxWeight = 1e100;
constexpr double kMinWeight = 1e-100;
// Further from zero than this many scales, a deviation of one scale drowns in rounding.
constexpr double kMaxScales = 1e12;
// A matrix typed with six digits is symmetric and semidefinite to about this, relatively.
constexpr double kTypingTolerance = 1e-5;
constexpr double kMinDefiniteness = 1e-10;

enum class Kind : std::uint8_t { kState, kAction, kDisturbance };

const char* Noun(Kind kind) {
  return std::array{"state", "action", "disturbance"}[static_cast<int>(kind)];
}

template <typename Value>
absl::Status Refuse(const std::string& field, const Value& value, const std::string& rule) {
  return absl::InvalidArgumentError(absl::StrCat(field, " is ", value, ", but ", rule));
}

std::string Quote(const std::string& text) {
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, kMaxNameBytes)), "\"");
}

std::string Field(Kind kind, std::size_t index, const char* member) {
  return absl::StrCat(Noun(kind), "s[", index, "].", member);
}

absl::Status CheckBetween(const std::string& field, std::optional<double> value, double min,
                          double max) {
  if (!value || (*value >= min && *value <= max)) return absl::OkStatus();
  return Refuse(field, *value, absl::StrFormat("it must be finite, from %g to %g", min, max));
}

bool HasRange(const Signal& signal) { return signal.min && signal.max; }

// The rule that a state's setpoint breaks, if any. Allocates only when it does.
std::optional<std::string> BrokenTargetRule(const Signal& state, double target) {
  const double limit = std::min(kMaxMagnitude, kMaxScales * state.scale.value_or(1));
  if (!(std::abs(target) <= limit)) {
    return absl::StrFormat("it must be finite, and at this scale within ±%g", limit);
  }
  const double min = state.min.value_or(-HUGE_VAL);
  const double max = state.max.value_or(HUGE_VAL);
  if (state.periodic || (target >= min && target <= max)) return std::nullopt;
  return absl::StrFormat("it must lie in the range of %s, %g to %g", Quote(state.name), min, max);
}

// Refuses whatever a signal of this kind cannot have.
absl::Status CheckOwnership(Kind kind, std::size_t index, const Signal& signal) {
  struct Member {
    const char* name;
    std::optional<double> Signal::* value;
    std::optional<Kind> owner;  // Unset: states and actions both.
  };
  constexpr std::array<Member, 11> kMembers = {
      {{"min", &Signal::min, {}},
       {"max", &Signal::max, {}},
       {"weight", &Signal::weight, {}},
       {"target", &Signal::target, {}},
       {"max_rate", &Signal::max_rate, Kind::kAction},
       {"move_weight", &Signal::move_weight, Kind::kAction},
       {"price", &Signal::price, Kind::kAction},
       {"limit_min", &Signal::limit_min, Kind::kState},
       {"limit_max", &Signal::limit_max, Kind::kState},
       {"band_min", &Signal::band_min, Kind::kState},
       {"band_max", &Signal::band_max, Kind::kState}}};
  for (const auto& [name, member, owner] : kMembers) {
    const std::optional<double>& value = signal.*member;
    if (!value || (owner ? owner == kind : kind != Kind::kDisturbance)) continue;
    return Refuse(Field(kind, index, name), *value,
                  owner ? absl::StrCat("only ", Noun(*owner), "s have it")
                        : "a disturbance has only a name and a scale");
  }
  if (!signal.periodic || kind == Kind::kState) return absl::OkStatus();
  return Refuse(Field(kind, index, "periodic"), "true", "only states can be periodic");
}

// For a state's "limit" or its "band". Only a band may be a single point.
absl::Status CheckSides(std::size_t index, const Signal& state, const std::string& noun,
                        std::optional<double> min, std::optional<double> max) {
  const std::string field = Field(Kind::kState, index, noun.c_str());
  const double most = std::min(kMaxMagnitude, kMaxScales * state.scale.value_or(1));
  WARY_RETURN_IF_ERROR(CheckBetween(field + "_min", min, -most, most));
  WARY_RETURN_IF_ERROR(CheckBetween(field + "_max", max, -most, most));
  if (state.periodic && (min || max)) {
    return Refuse(field + (min ? "_min" : "_max"), min.value_or(max.value_or(0)),
                  "a periodic state cannot have a " + noun);
  }
  if (!min || !max || *min < *max || (*min == *max && noun == "band")) return absl::OkStatus();
  return Refuse(field + "_max", *max,
                absl::StrCat("it must be above ", noun, "_min, which is ", *min));
}

// A state with a band rests at its old target if that is inside, and otherwise as near as it can.
void RestInBand(Signal& state) {
  const double low = std::max(state.band_min.value_or(-HUGE_VAL), state.min.value_or(-HUGE_VAL));
  const double high = std::min(state.band_max.value_or(HUGE_VAL), state.max.value_or(HUGE_VAL));
  const double middle = (state.band_min.value_or(state.band_max.value_or(0)) +
                         state.band_max.value_or(state.band_min.value_or(0))) /
                        2;
  state.target = Clamp(state.target.value_or(middle), low, high);
}

absl::Status ResolveStateTarget(std::size_t index, Signal& state) {
  if (state.band_min || state.band_max) {
    const bool above = state.band_min > state.max.value_or(HUGE_VAL);
    if (above || state.band_max.value_or(HUGE_VAL) < state.min) {
      return Refuse(Field(Kind::kState, index, above ? "band_min" : "band_max"),
                    (above ? state.band_min : state.band_max).value_or(0),
                    "the band must overlap the state's range");
    }
    RestInBand(state);
  }
  if (!state.target) {
    const bool excludes_zero = state.min.value_or(0) > 0 || state.max.value_or(0) < 0;
    if (excludes_zero && !HasRange(state)) {
      return Refuse(Field(Kind::kState, index, "target"), "unset",
                    "a state bounded on one side, away from 0, needs a target");
    }
    state.target = excludes_zero ? (state.min.value_or(0) + state.max.value_or(0)) / 2 : 0;
  }
  if (const auto rule = BrokenTargetRule(state, *state.target)) {
    return Refuse(Field(Kind::kState, index, "target"), *state.target, *rule);
  }
  return absl::OkStatus();
}

absl::Status ResolveSignal(Kind kind, std::size_t index, Signal& signal) {
  const auto field = [&](const char* member) { return Field(kind, index, member); };
  if (signal.name.empty())
    signal.name = absl::StrCat(std::array{"x", "u", "d"}[static_cast<int>(kind)], index + 1);
  if (signal.name.size() > kMaxNameBytes || std::ranges::any_of(signal.name, absl::ascii_iscntrl)) {
    return Refuse(
        field("name"), Quote(signal.name),
        absl::StrCat("a name has at most ", kMaxNameBytes, " bytes and no control characters"));
  }
  WARY_RETURN_IF_ERROR(CheckOwnership(kind, index, signal));
  WARY_RETURN_IF_ERROR(CheckBetween(field("min"), signal.min, -kMaxMagnitude, kMaxMagnitude));
  WARY_RETURN_IF_ERROR(CheckBetween(field("max"), signal.max, -kMaxMagnitude, kMaxMagnitude));
  double default_scale = 1;
  if (signal.min && signal.max) {
    const double size = std::max(std::abs(*signal.min), std::abs(*signal.max));
    default_scale = (*signal.max - *signal.min) / 4;
    if (default_scale < std::max(kMinMagnitude, size / kMaxScales)) {
      return Refuse(field("max"), *signal.max,
                    absl::StrCat("it must be clearly above min, which is ", *signal.min));
    }
  }
  signal.scale = signal.scale.value_or(default_scale);
  WARY_RETURN_IF_ERROR(CheckBetween(field("scale"), signal.scale, kMinMagnitude, kMaxMagnitude));

  if (kind == Kind::kState) {
    if (signal.periodic && !HasRange(signal)) {
      return Refuse(field("periodic"), "true", "a periodic state needs both min and max");
    }
    WARY_RETURN_IF_ERROR(CheckSides(index, signal, "limit", signal.limit_min, signal.limit_max));
    WARY_RETURN_IF_ERROR(CheckSides(index, signal, "band", signal.band_min, signal.band_max));
    return ResolveStateTarget(index, signal);
  }
  const double limit = std::min(kMaxMagnitude, kMaxScales * *signal.scale);
  WARY_RETURN_IF_ERROR(CheckBetween(field("target"), signal.target, -limit, limit));
  WARY_RETURN_IF_ERROR(CheckBetween(field("min"), signal.min, -kMaxMagnitude, limit));
  WARY_RETURN_IF_ERROR(CheckBetween(field("max"), signal.max, -limit, kMaxMagnitude));
  WARY_RETURN_IF_ERROR(CheckBetween(field("move_weight"), signal.move_weight, 0, kMaxWeight));
  WARY_RETURN_IF_ERROR(CheckBetween(field("price"), signal.price, -kMaxMagnitude, kMaxMagnitude));
  return CheckBetween(field("max_rate"), signal.max_rate, kMinMagnitude, kMaxMagnitude);
}

absl::Status ResolveSignals(Kind kind, std::size_t max_count, std::vector<Signal>& signals,
                            std::set<std::string>& names) {
  const std::size_t min_count = kind == Kind::kDisturbance ? 0 : 1;
  if (signals.size() < min_count || signals.size() > max_count) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%ss has %d signals, but it must have %d to %d", Noun(kind), signals.size(),
                        min_count, max_count));
  }
  for (std::size_t i = 0; i < signals.size(); ++i) {
    WARY_RETURN_IF_ERROR(ResolveSignal(kind, i, signals[i]));
    if (!names.insert(signals[i].name).second) {
      return Refuse(Field(kind, i, "name"), Quote(signals[i].name),
                    "names must be unique across all signals: this is a duplicate");
    }
  }
  return absl::OkStatus();
}

// Checks the shape, and that entry (i, j) is within ±limit(i, j).
template <typename Limit>
absl::Status CheckMatrix(const std::string& field, const std::vector<double>& values,
                         std::size_t rows, std::size_t columns, Limit limit) {
  if (values.size() != rows * columns) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has %d values, but it must have %d (%d×%d, row-major)", field,
                        values.size(), rows * columns, rows, columns));
  }
  for (std::size_t k = 0; k < values.size(); ++k) {
    const double bound = limit(k / columns, k % columns);
    if (std::abs(values[k]) <= bound) continue;
    return CheckBetween(absl::StrCat(field, "[", k, "]"), values[k], -bound, bound);
  }
  return absl::OkStatus();
}

// An optional linear map from the `inputs` to the `outputs`.
absl::Status CheckMap(const std::string& field, const std::vector<double>& values,
                      const std::vector<Signal>& outputs, const std::vector<Signal>& inputs) {
  if (values.empty()) return absl::OkStatus();
  return CheckMatrix(field, values, outputs.size(), inputs.size(), [&](auto i, auto j) {
    return kMaxScales * outputs[i].scale.value_or(1) / inputs[j].scale.value_or(1);
  });
}

// Judges the matrix scaled to a unit diagonal, which no choice of units can change.
absl::Status ResolveCostMatrix(Kind kind, std::size_t size, std::vector<double>& values) {
  const std::string field = absl::StrCat(Noun(kind), "_cost");
  const auto entry = [&](Index i, Index j) { return absl::StrCat(field, "[", i * size + j, "]"); };
  WARY_RETURN_IF_ERROR(
      CheckMatrix(field, values, size, size, [](auto, auto) { return kMaxWeight; }));
  const auto n = static_cast<Index>(size);
  Eigen::Map<RowMajorMatrix> cost(values.data(), n, n);
  const bool semidefinite = kind == Kind::kState;
  const std::string rule =
      absl::StrCat(field, " must be positive ", semidefinite ? "semidefinite" : "definite");

  Matrix unit =
      Matrix::Identity(n, n) * (semidefinite ? 1 + kTypingTolerance : 1 - kMinDefiniteness);
  for (Index i = 0; i < n; ++i) {
    if (cost(i, i) < kMinWeight && !(semidefinite && cost(i, i) == 0)) {
      return Refuse(entry(i, i), cost(i, i), rule);
    }
    for (Index j = 0; j < i; ++j) {
      const double bound = std::sqrt(cost(i, i) * cost(j, j));
      if (std::abs(cost(i, j)) > bound * (1 + kTypingTolerance)) {
        return Refuse(entry(i, j), cost(i, j), rule);
      }
      if (std::abs(cost(i, j) - cost(j, i)) > kTypingTolerance * bound) {
        return Refuse(
            entry(i, j), cost(i, j),
            absl::StrCat(field, " must be symmetric, and ", entry(j, i), " is ", cost(j, i)));
      }
      cost(i, j) = cost(j, i) = (cost(i, j) + cost(j, i)) / 2;
      unit(i, j) = unit(j, i) = bound > 0 ? cost(i, j) / bound : 0;
    }
  }
  if (unit.llt().info() != Eigen::Success) {
    return Refuse(field, semidefinite ? "indefinite" : "indefinite or singular", rule);
  }
  return absl::OkStatus();
}

// Returns the cost of one scale of each signal.
absl::StatusOr<std::vector<double>> ResolveCost(Kind kind, std::vector<Signal>& signals,
                                                std::vector<double>& matrix) {
  if (!matrix.empty()) WARY_RETURN_IF_ERROR(ResolveCostMatrix(kind, signals.size(), matrix));
  std::vector<double> scaled;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    std::optional<double>& weight = signals[i].weight;
    const double square = std::pow(signals[i].scale.value_or(1), 2);
    if (!matrix.empty()) {
      if (weight) {
        return Refuse(Field(kind, i, "weight"), *weight,
                      absl::StrCat("it must be unset beside ", Noun(kind), "_cost"));
      }
      scaled.push_back(matrix[i * (signals.size() + 1)] * square);
      continue;
    }
    weight = weight.value_or(1 / square);
    if (!(*weight >= kMinWeight && *weight <= kMaxWeight) &&
        (kind != Kind::kState || *weight != 0)) {
      return Refuse(Field(kind, i, "weight"), *weight,
                    absl::StrFormat("it must be %spositive and finite, from %g to %g",
                                    kind == Kind::kState ? "0, or " : "", kMinWeight, kMaxWeight));
    }
    scaled.push_back(*weight * square);
  }
  return scaled;
}

absl::Status CheckBandsStandAlone(const Config& config) {
  const std::size_t n = config.states.size();
  for (std::size_t k = 0; k < config.state_cost.size(); ++k) {
    const Signal& state = config.states[k / n];
    if (k / n == k % n || config.state_cost[k] == 0 || !(state.band_min || state.band_max))
      continue;
    return Refuse(absl::StrCat("state_cost[", k, "]"), config.state_cost[k],
                  absl::StrCat("it must be 0, because ", Quote(state.name), " has a band"));
  }
  return absl::OkStatus();
}

absl::Status ResolveCosts(Config& config) {
  WARY_ASSIGN_OR_RETURN(const auto states,
                        ResolveCost(Kind::kState, config.states, config.state_cost));
  WARY_ASSIGN_OR_RETURN(const auto actions,
                        ResolveCost(Kind::kAction, config.actions, config.action_cost));
  if (std::ranges::max(states) == 0) {
    return Refuse(config.state_cost.empty() ? "every weight in states" : "state_cost", 0,
                  "at least one state must have a cost");
  }
  WARY_RETURN_IF_ERROR(CheckBandsStandAlone(config));
  const double largest = std::max(std::ranges::max(states), std::ranges::max(actions));
  for (std::size_t i = 0; i < actions.size(); ++i) {
    if (actions[i] >= kMinMagnitude * largest) continue;
    return Refuse(absl::StrCat(Field(Kind::kAction, i, "weight"), " × scale²"), actions[i],
                  absl::StrFormat("it must be at least %g of the largest such product, %g",
                                  kMinMagnitude, largest));
  }
  return absl::OkStatus();
}

absl::Status ResolveApproximator(Config& config) {
  const auto unranged = std::ranges::find_if_not(config.states, HasRange);
  const bool ranged = unranged == config.states.end();
  const std::size_t inputs = config.actions.size() + config.disturbances.size();
  const bool small = config.states.size() <= kMaxRbfStates && inputs <= kMaxRbfActions;
  config.approximator =
      config.approximator.value_or(ranged && small ? Approximator::kRbf : Approximator::kLinear);
  const bool rbf = config.approximator == Approximator::kRbf;
  if (rbf && !small) {
    return Refuse(
        "approximator", "RBF",
        absl::StrFormat(
            "RBF networks take at most %d states and %d actions and disturbances, not %d and %d",
            kMaxRbfStates, kMaxRbfActions, config.states.size(), inputs));
  }
  if (rbf && !ranged) {
    return Refuse("approximator", "RBF",
                  absl::StrCat("RBF networks need min and max on every state, and ",
                               Quote(unranged->name), " lacks them"));
  }
  config.discount = config.discount.value_or(rbf ? kRbfDiscount : kLinearDiscount);
  if (!(*config.discount > 0 && *config.discount <= 1)) {
    return Refuse("discount", *config.discount, "it must be above 0 and at most 1");
  }
  return absl::OkStatus();
}

absl::Status CheckMaps(const Config& config) {
  const auto& [x, u] = std::tie(config.states, config.actions);
  WARY_RETURN_IF_ERROR(CheckMap("initial_gain", config.initial_gain, u, x));
  WARY_RETURN_IF_ERROR(CheckMap("fallback_gain", config.fallback_gain, u, x));
  WARY_RETURN_IF_ERROR(CheckMap("initial_state_matrix", config.initial_state_matrix, x, x));
  WARY_RETURN_IF_ERROR(CheckMap("initial_action_matrix", config.initial_action_matrix, x, u));
  if (config.initial_state_matrix.empty() != config.initial_action_matrix.empty()) {
    return Refuse(
        config.initial_state_matrix.empty() ? "initial_state_matrix" : "initial_action_matrix",
        "empty", "a starting model needs both its state matrix and its action matrix");
  }
  const auto can_leave = [](const Signal& s) { return !s.periodic && (s.min || s.max); };
  if (!config.fallback_gain.empty() && std::ranges::none_of(x, can_leave)) {
    return Refuse("fallback_gain", "set",
                  "it would never drive: no state has a min or max to cross");
  }
  return absl::OkStatus();
}

absl::Status ReviseSignal(std::size_t index, const Revision::SignalChange& change, Config& config) {
  const std::string field = absl::StrCat("signals[", index, "]");
  auto signal = std::ranges::find(config.states, change.name, &Signal::name);
  if (signal != config.states.end()) {
    const bool moves =
        (change.min && change.min != signal->min) || (change.max && change.max != signal->max);
    const bool grid = config.approximator == Approximator::kRbf &&
                      FitsAGrid(std::ssize(config.states),
                                std::ssize(config.actions) + std::ssize(config.disturbances));
    if (moves && (signal->periodic || grid)) {
      return Refuse(field, absl::StrCat("a new range for ", Quote(change.name)),
                    "a periodic state's range is fixed, as are those of an RBF session that plans "
                    "on a grid: one with at most 2 states and 3 actions and disturbances");
    }
  } else {
    signal = std::ranges::find(config.actions, change.name, &Signal::name);
    if (signal == config.actions.end()) {
      return Refuse(field + ".name", Quote(change.name), "it must name a state or an action");
    }
  }
  if (change.weight) signal->weight = change.weight;
  if (change.target) signal->target = change.target;
  if (change.min) signal->min = change.min;
  if (change.max) signal->max = change.max;
  if (change.max_rate) signal->max_rate = change.max_rate;
  if (change.move_weight) signal->move_weight = change.move_weight;
  if (change.price) signal->price = change.price;
  const auto revise_side = [](std::optional<double> to, double none, std::optional<double>& side) {
    if (to) side = to == none ? std::nullopt : to;
  };
  revise_side(change.limit_min, -HUGE_VAL, signal->limit_min);
  revise_side(change.limit_max, HUGE_VAL, signal->limit_max);
  revise_side(change.band_min, -HUGE_VAL, signal->band_min);
  revise_side(change.band_max, HUGE_VAL, signal->band_max);
  return absl::OkStatus();
}

void ReviseCost(const std::vector<double>& revised, std::vector<double>& cost,
                std::vector<Signal>& signals) {
  if (revised.empty()) return;
  cost = revised;
  for (Signal& signal : signals) signal.weight.reset();
}

}  // namespace

absl::StatusOr<Config> Resolve(Config config) {
  std::set<std::string> names;
  WARY_RETURN_IF_ERROR(ResolveSignals(Kind::kState, kMaxStates, config.states, names));
  WARY_RETURN_IF_ERROR(ResolveSignals(Kind::kAction, kMaxActions, config.actions, names));
  WARY_RETURN_IF_ERROR(
      ResolveSignals(Kind::kDisturbance, kMaxDisturbances, config.disturbances, names));
  WARY_RETURN_IF_ERROR(ResolveCosts(config));
  WARY_RETURN_IF_ERROR(ResolveApproximator(config));
  WARY_RETURN_IF_ERROR(CheckBetween("delay_steps", config.delay_steps, 0, kMaxDelaySteps));
  WARY_RETURN_IF_ERROR(
      CheckBetween("period_seconds", config.period_seconds, kMinMagnitude, kMaxMagnitude));
  const auto limited = [](const Signal& state) { return state.limit_min || state.limit_max; };
  if (std::ranges::any_of(config.states, limited)) config.risk = config.risk.value_or(kUsualRisk);
  WARY_RETURN_IF_ERROR(CheckBetween("risk", config.risk, kLeastRisk, kMostRisk));
  WARY_RETURN_IF_ERROR(CheckMaps(config));
  return config;
}

absl::StatusOr<Config> Revise(Config resolved, const Revision& revision) {
  resolved.mode = revision.mode.value_or(resolved.mode);
  if (revision.risk) resolved.risk = revision.risk;
  ReviseCost(revision.state_cost, resolved.state_cost, resolved.states);
  ReviseCost(revision.action_cost, resolved.action_cost, resolved.actions);
  if (!revision.fallback_gain.empty()) resolved.fallback_gain = revision.fallback_gain;
  std::set<std::string> names;
  for (std::size_t i = 0; i < revision.signals.size(); ++i) {
    const Revision::SignalChange& change = revision.signals[i];
    WARY_RETURN_IF_ERROR(ReviseSignal(i, change, resolved));
    if (!names.insert(change.name).second) {
      return Refuse(absl::StrCat("signals[", i, "].name"), Quote(change.name),
                    "a signal may appear only once");
    }
  }
  return Resolve(std::move(resolved));
}

absl::Status CheckSetpoint(const Config& resolved, std::span<const double> setpoint) {
  if (setpoint.size() != resolved.states.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("setpoint has %d values, but it must have %d, one per state",
                        setpoint.size(), resolved.states.size()));
  }
  return CheckTargets(resolved, "setpoint", setpoint);
}

absl::Status CheckTargets(const Config& resolved, const char* field, std::span<const double> rows) {
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const Signal& state = resolved.states[k % resolved.states.size()];
    if (state.band_min || state.band_max) continue;
    if (const auto rule = BrokenTargetRule(state, rows[k])) {
      return Refuse(absl::StrCat(field, "[", k, "]"), rows[k], *rule);
    }
  }
  return absl::OkStatus();
}

}  // namespace wary
