#include "core/exported_policy.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/algebra.h"
#include "core/base/random.h"
#include "core/base/status_macros.h"
#include "core/linalg/box_solver.h"
#include "core/runtime/learner.h"

namespace wary {
namespace {

using Values = std::vector<double>;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Long enough for a takeover from another controller to fade.
constexpr int kSettlingSteps = 50;
constexpr int kChecks = 1000;
constexpr int kNodesEachSide = 80;
// In scales. A linear policy is held to the first everywhere, a table to the second at 95% of
// states: no table follows a jump, as between swinging left and right.
constexpr double kRounding = 1e-6;
constexpr double kTableTolerance = 0.4;

Eigen::Map<const RowMajor> AsMatrix(const Values& values, std::size_t rows) {
  return {values.data(), static_cast<Index>(rows), static_cast<Index>(values.size() / rows)};
}

Vector AsVector(const Values& values) { return AsMatrix(values, values.size()); }

Values ToValues(const RowMajor& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

absl::Status Refuse(const std::string& why) {
  return absl::FailedPreconditionError("the policy cannot be exported faithfully: " + why);
}

bool HasTable(const Config& config) {
  return config.approximator == Approximator::kRbf &&
         FitsAGrid(std::ssize(config.states), std::ssize(config.actions));
}

absl::Status CheckKind(const Config& config, const Report& report) {
  for (const Signal& state : config.states) {
    if (!state.limit_min && !state.limit_max && !state.band_min && !state.band_max) continue;
    return Refuse(state.name +
                  " has a limit or a band, so the controller plans anew at every step");
  }
  for (const Signal& action : config.actions) {
    if (action.price.value_or(0) == 0) continue;
    return Refuse(action.name + " has a price, so the controller plans anew at every step");
  }
  if (!config.disturbances.empty()) {
    return Refuse("the rule has no term for a disturbance, such as " + config.disturbances[0].name);
  }
  if (report.policy_kind == PolicyKind::kStepTest) {
    return Refuse("the session is still in its step test, and has no policy yet");
  }
  if (report.model_kind == ModelKind::kRbfMemory) {
    return Refuse("RBF networks with memory plan anew at every step");
  }
  const bool remembers = report.model_kind == ModelKind::kMemory;
  if (remembers && !report.plans_rates) return absl::OkStatus();
  for (const Signal& action : config.actions) {
    if (action.move_weight > 0 && !remembers) {
      return Refuse(action.name +
                    " has a move_weight, and a rule without memory cannot follow the last action");
    }
    if (!action.max_rate) continue;
    return Refuse(action.name +
                  " has a max_rate, so the controller plans anew at every step, and one gain "
                  "clipped at that rate can oscillate");
  }
  const bool may_plan = config.approximator == Approximator::kRbf && !HasTable(config) &&
                        KeepsPlannerReady(std::ssize(config.states), std::ssize(config.actions));
  if (may_plan || report.policy_kind == PolicyKind::kPath) {
    return Refuse(
        "with more than two states or three actions, RBF networks plan anew at every step");
  }
  if (HasTable(config) && config.delay_steps > 0) {
    return Refuse("RBF networks bridge delay_steps with their whole model");
  }
  return absl::OkStatus();
}

class Freezer {
 public:
  explicit Freezer(Controller& controller)
      : controller_(controller),
        config_(controller.config()),
        n_(config_.states.size()),
        m_(config_.actions.size()),
        lower_(m_),
        upper_(m_),
        box_(static_cast<Index>(m_)) {
    for (Index j = 0; j < lower_.size(); ++j) {
      lower_(j) = config_.actions[j].min.value_or(-HUGE_VAL);
      upper_(j) = config_.actions[j].max.value_or(HUGE_VAL);
    }
  }

  absl::StatusOr<ExportedPolicy> Run(bool remembers) {
    WARY_RETURN_IF_ERROR(Settle(remembers));
    const Report report = controller_.MakeReport();
    const bool table = HasTable(config_) && !remembers;
    policy_.steady_state = report.steady_state;
    policy_.only_within_ranges = table || !config_.fallback_gain.empty();
    if (table) {
      WARY_RETURN_IF_ERROR(Tabulate());
    } else if (remembers) {
      LineariseWithMemory(report);
    } else {
      Linearise(report);
    }

    Values errors;
    for (int k = 0; k < kChecks; ++k) {
      const Vector deviation = Draw(k);
      WARY_ASSIGN_OR_RETURN(const Vector truth, Ask(deviation));
      const Vector miss = (table ? Interpolate(deviation) : Limit(Free(deviation))) - truth;
      double& error = errors.emplace_back();
      for (Index j = 0; j < miss.size(); ++j) {
        const double scales = std::abs(miss(j)) / config_.actions[j].scale.value_or(1);
        error = std::isfinite(scales) ? std::max(error, scales) : HUGE_VAL;
      }
    }
    std::ranges::sort(errors);
    policy_.median_error = errors[kChecks / 2];
    policy_.high_error = errors[kChecks * 95 / 100];
    policy_.worst_error = errors.back();
    if (table && policy_.high_error > kTableTolerance) {
      return Refuse(absl::StrFormat(
          "it is too rough for a table, which misses by %.2g scales or more at 5%% of states",
          policy_.high_error));
    }
    if (!table && policy_.worst_error > kRounding) {
      return Refuse(absl::StrFormat(
          "it strays by %.2g scales from a linear rule, as while initial_gain still shares the "
          "driving",
          policy_.worst_error));
    }
    return std::move(policy_);
  }

 private:
  // Rests the controller at its setpoint, which also fills the delay with known commands. A memory
  // is left holding only the last move.
  absl::Status Settle(bool remembers) {
    Revision frozen;
    frozen.mode = Mode::kFrozen;
    WARY_RETURN_IF_ERROR(controller_.Update(frozen));
    for (const Signal& state : config_.states) setpoint_.push_back(state.target.value_or(0));
    Observation observation;
    observation.state = setpoint_;
    const Values held = controller_.answer().action;
    if (remembers) {
      observation.applied_action = held;
      // After an endless gap, the past is not known to lead up to the present.
      Observation late = observation;
      late.after_gap = true;
      late.lost_steps = std::numeric_limits<std::uint64_t>::max();
      WARY_RETURN_IF_ERROR(controller_.Step(late));
    }
    observation.episode_start = true;
    for (int step = 0; step < kSettlingSteps + config_.delay_steps; ++step) {
      WARY_RETURN_IF_ERROR(controller_.Step(observation));
      const Values& action = controller_.answer().action;
      pending_.insert(pending_.begin(), action.begin(), action.end());
    }
    last_ = AsVector(pending_).head(m_);
    last_move_ = last_ - AsVector(held);
    pending_.resize(m_ * config_.delay_steps);
    return absl::OkStatus();
  }

  // The least and the greatest deviation of a state that matter.
  std::pair<double, double> Span(std::size_t i) const {
    const Signal& state = config_.states[i];
    const double steady = policy_.steady_state[i];
    const double reach = 3 * state.scale.value_or(1);
    const double low = state.min.value_or(steady - reach) - steady;
    const double high = state.max.value_or(steady + reach) - steady;
    return state.periodic ? std::pair((low - high) / 2, (high - low) / 2) : std::pair(low, high);
  }

  // Every other one is near the middle, where a plant spends most of its time.
  Vector Draw(int k) {
    const double nearness = k % 2 == 0 ? 1 : std::pow(random_.Uniform(), 2);
    Vector deviation(n_);
    for (Index i = 0; i < deviation.size(); ++i) {
      const auto [low, high] = Span(i);
      deviation(i) =
          std::lerp(Middle(low, high), std::lerp(low, high, random_.Uniform()), nearness);
    }
    return deviation;
  }

  static double Middle(double low, double high) {
    const double margin = (high - low) / 100;
    return std::min(std::max(0.0, low + margin), high - margin);
  }

  absl::StatusOr<Vector> Ask(const Vector& deviation) {
    WARY_ASSIGN_OR_RETURN(
        const Answer answer,
        controller_.Evaluate(ToValues(AsVector(policy_.steady_state) + deviation), {}));
    return AsVector(answer.action);
  }

  void Linearise(const Report& report) {
    // The gain acts on where the pending commands will have taken the state.
    RowMajor gain = AsMatrix(report.gain, m_);
    RowMajor pending_gain(m_, pending_.size());
    for (Index column = 0; column < pending_gain.cols(); column += gain.rows()) {
      pending_gain.middleCols(column, gain.rows()) =
          gain.lazyProduct(AsMatrix(report.model.action_matrix, n_));
      gain = gain.lazyProduct(AsMatrix(report.model.state_matrix, n_)).eval();
    }
    policy_.gain = ToValues(gain);
    policy_.pending_gain = ToValues(pending_gain);
    policy_.curvature = report.action_curvature;
    policy_.base_action = ToValues(AsVector(report.unlimited_action) - FromPast(Vector::Zero(n_)));
  }

  void LineariseWithMemory(const Report& report) {
    const Memory& memory = report.memory;
    policy_.memory = memory.filter;
    policy_.memory_gain = memory.memory_gain;
    policy_.last_action_gain = memory.last_action_gain;
    // The report's gain includes what a reading does through the filters.
    policy_.gain =
        ToValues(AsMatrix(report.gain, m_) -
                 AsMatrix(memory.memory_gain, m_)
                     .lazyProduct(AsMatrix(memory.filter.from_reading, memory.filter.size)));
    policy_.curvature = report.action_curvature;
    policy_.base_action = ToValues(AsVector(report.unlimited_action) - FromPast(Vector::Zero(n_)));
    for (Index j = 0; j < last_.size(); ++j) {
      const double rate = config_.actions[j].max_rate.value_or(HUGE_VAL);
      lower_(j) = std::max(lower_(j), std::min(last_(j) - rate, upper_(j)));
      upper_(j) = std::min(upper_(j), std::max(last_(j) + rate, lower_(j)));
    }
  }

  // The rule's terms in what came before, at a step that follows Settle().
  Vector FromPast(const Vector& deviation) const {
    if (const MemoryFilter& filter = policy_.memory; filter.size > 0) {
      const Vector change = deviation + AsVector(policy_.steady_state) - AsVector(setpoint_);
      const Vector filters = AsMatrix(filter.from_reading, filter.size).lazyProduct(change) +
                             AsMatrix(filter.from_action, filter.size).lazyProduct(last_move_);
      return AsMatrix(policy_.memory_gain, m_).lazyProduct(filters) +
             AsMatrix(policy_.last_action_gain, m_).lazyProduct(last_);
    }
    if (pending_.empty()) return Vector::Zero(lower_.size());
    return AsMatrix(policy_.pending_gain, m_).lazyProduct(AsVector(pending_));
  }

  Vector Free(const Vector& deviation) const {
    return AsVector(policy_.base_action) + AsMatrix(policy_.gain, m_).lazyProduct(deviation) +
           FromPast(deviation);
  }

  Vector Limit(const Vector& free) {
    return free + box_.Solve(Matrix(AsMatrix(policy_.curvature, m_)), Vector::Zero(free.size()),
                             lower_ - free, upper_ - free);
  }

  absl::Status Tabulate() {
    std::size_t nodes = 1;
    for (std::size_t i = 0; i < n_; ++i) {
      const auto [low, high] = Span(i);
      Values& axis = policy_.axes.emplace_back();
      for (int k = -kNodesEachSide; k <= kNodesEachSide; ++k) {
        // Nodes crowd around the steady state.
        const double out = std::abs(k) / double{kNodesEachSide};
        axis.push_back(std::lerp(Middle(low, high), k < 0 ? low : high, out * (1 + out) / 2));
      }
      nodes *= axis.size();
    }
    Vector deviation(n_);
    for (std::size_t node = 0; node < nodes; ++node) {
      for (std::size_t i = n_, rest = node; i-- > 0; rest /= policy_.axes[i].size()) {
        // The edge of the region itself may round to outside it, where a fallback gain drives.
        deviation(static_cast<Index>(i)) =
            (1 - 1e-9) * policy_.axes[i][rest % policy_.axes[i].size()];
      }
      WARY_ASSIGN_OR_RETURN(const Vector action, Ask(deviation));
      policy_.table.insert(policy_.table.end(), action.begin(), action.end());
    }
    return absl::OkStatus();
  }

  Vector Interpolate(const Vector& deviation) const {
    const auto table = AsMatrix(policy_.table, policy_.table.size() / m_);
    Vector action = Vector::Zero(table.cols());
    for (unsigned corner = 0; corner < 1U << n_; ++corner) {
      Index node = 0;
      double weight = 1;
      for (Index i = 0; i < deviation.size(); ++i) {
        const Values& axis = policy_.axes[i];
        const auto above = std::upper_bound(axis.begin() + 1, axis.end() - 1, deviation(i));
        const double share = (deviation(i) - above[-1]) / (*above - above[-1]);
        const bool up = (corner >> i & 1U) != 0;
        node = node * std::ssize(axis) + (above - axis.begin()) - (up ? 0 : 1);
        weight *= up ? share : 1 - share;
      }
      action += weight * table.row(node).transpose();
    }
    return action;
  }

  Controller& controller_;
  const Config& config_;
  const std::size_t n_, m_;
  Vector lower_, upper_;
  BoxSolver box_;
  Random random_{0};
  Values setpoint_;
  Values pending_;  // Latest first.
  Vector last_, last_move_;
  ExportedPolicy policy_;
};

}  // namespace

absl::StatusOr<ExportedPolicy> Freeze(Controller& copy) {
  const Report unsettled = copy.MakeReport();
  WARY_RETURN_IF_ERROR(CheckKind(copy.config(), unsettled));
  return Freezer(copy).Run(unsettled.model_kind == ModelKind::kMemory);
}

}  // namespace wary
