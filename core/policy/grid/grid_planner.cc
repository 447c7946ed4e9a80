#include "core/policy/grid/grid_planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "core/base/clamp.h"
#include "core/base/random.h"
#include "core/base/record_parts.h"
#include "core/policy/grid/grid.h"
#include "core/policy/grid/tuning.h"
#include "core/policy/guards.h"
#include "core/policy/planner/backup.h"

namespace wary {
namespace {

using Point = Grid::Point;
using Square = Grid::Square;

// The nearest positive semidefinite matrix, so that Theorem 2 seeks a minimum.
Square Convex(const Square& slope) {
  Square symmetric = (slope + slope.transpose()) / 2;
  const double middle = symmetric.trace() / 2;
  const double gap = Point(symmetric(0, 0) - middle, symmetric(0, 1)).norm();
  if (middle >= gap) return symmetric;
  if (middle <= -gap) return Square::Zero();
  return (middle + gap) / (2 * gap) * (symmetric - (middle - gap) * Square::Identity());
}

Point ToPoint(VectorView state) { return {state(0), state.size() > 1 ? state(1) : 0}; }

Square ToSquare(const Matrix& matrix) {
  if (matrix.rows() > 1) return matrix;
  return Point(matrix(0, 0), 0).asDiagonal();
}

class GridPlanner final : public Planner {
 public:
  explicit GridPlanner(const World& world)
      : world_(world),
        problem_(world.problem),
        n_(problem_.states()),
        m_(problem_.actions()),
        grid_(problem_),
        laws_(Matrix::Zero(m_, (1 + n_) * grid_.size())),
        misses_(laws_),
        backup_(problem_, world.model, world.near_rest.free_action()),
        terminal_(n_),
        state_(n_),
        next_(n_),
        best_(m_),
        trial_(m_),
        move_(m_),
        low_(m_),
        high_(m_),
        lower_(m_),
        upper_(m_) {}

  void Rehearse(VectorView /*state*/, bool /*fresh*/, double effort) override {
    if (visits_ == 0) GuessValues();
    Sweep(static_cast<Index>(effort * kVisitsPerStep));
  }

  void Fade(double share) override {
    if (visits_ == 0) return;
    for (Index unit = 0; unit < grid_.size(); ++unit) {
      state_ = grid_.Centre(unit).head(n_);
      world_.near_rest.Critic(state_, terminal_);
      grid_.Assume(unit, std::lerp(grid_.value(unit), terminal_.value, share),
                   (1 - share) * grid_.costate(unit) + share * ToPoint(terminal_.costate));
      world_.near_rest.Act(state_, trial_);
      Law(unit).col(0) += share * (trial_ - Law(unit).col(0));
    }
  }

  void Reweigh() override {
    for (int sweep = 0; sweep < kFreshSweeps && visits_ > 0; ++sweep) Sweep(grid_.size());
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, MatrixView /*course*/,
              Decision& decision) override {
    SetTerminalCost();
    state_ = state;
    const Grid::Activation active = grid_.Activate(ToPoint(state));
    Act(active);
    spacing_ = {active.places[0].width, active.places[1].width};
    decision.covariance.setZero();
    decision.costate.setZero();
    for (int k = 0; k < 4; ++k) {
      const Index unit = active.units[k];
      const double weight = active.weights[k];
      const auto miss = misses_.col((1 + n_) * unit);
      decision.covariance.noalias() += weight * miss.lazyProduct(miss.transpose());
      decision.costate += weight * grid_.costate(unit).head(n_);
    }

    Begin(lower, upper);
    world_.near_rest.Act(state, trial_);
    trial_ = trial_.cwiseMax(lower).cwiseMin(upper);
    Try();
    for (Index pass = 0; pass < 2 * m_ - 1; ++pass) {
      const Index j = pass % m_;
      for (int k = 0; k <= kIntervals; ++k) {
        trial_ = best_;
        trial_(j) = std::lerp(low_(j), high_(j), static_cast<double>(k) / kIntervals);
        Try();
      }
    }
    // Close to the minimum the costates are more exact than differences of values.
    trial_ = Newton(lower, upper).action;
    if (trial_.allFinite()) Keep(Judge());
    decision.action = best_;

    // The units blur a narrow way through, as where one swing fewer is just enough. Rehearsing
    // the next steps finds it. It is no use if noise would knock the plant off it.
    double least = -1;
    for (Index k = 0; k < 2 * m_; ++k) {
      move_ = best_;
      move_(k / 2) = (k % 2 == 0 ? low_ : high_)(k / 2);
      world_.model.Step(state, move_, next_);
      if (problem_.method != Method::kConventional &&
          !(ToSquare(world_.model.Noise()).diagonal().cwiseSqrt().cwiseQuotient(spacing_).norm() <
            kRolloutNoise)) {
        continue;
      }
      if (least < 0) least = (1 - kNegligibleCost) * Rollout(state, best_, 1);
      const double cost = Rollout(state, move_, kHeldSteps);
      if (!(cost < least)) continue;
      least = cost;
      decision.action = move_;
    }
  }

  void Save(Record& record) const override {
    if (visits_ == 0) return;
    Record::Nodes& table = record.plan.table;
    for (Index unit = 0; unit < grid_.size(); ++unit) {
      AppendNode(grid_.Centre(unit).head(n_), laws_.middleCols((1 + n_) * unit, 1 + n_), table);
      table.costs_to_go.push_back(grid_.value(unit));
      Append(grid_.costate(unit).head(n_), table.costates);
    }
  }

  // Each unit takes the nearest node's law and critic, carried over to its own centre.
  void Load(const Record& record) override {
    const Record::Nodes& table = record.plan.table;
    if (table.costs_to_go.empty()) return;
    const auto states = AsRows(table.states, n_);
    for (Index unit = 0; unit < grid_.size(); ++unit) {
      const Index node = NearestNode(states, unit);
      state_ = grid_.Centre(unit).head(n_) - states.row(node).transpose();
      next_ = AsRows(table.costates, n_).row(node);
      grid_.Assume(unit, table.costs_to_go[node] + next_.dot(state_), ToPoint(next_));
      Law(unit) = LawAt(table, node, n_, m_);
      Law(unit).col(0) += Law(unit).rightCols(n_) * state_;
    }
    visits_ = grid_.size();
    // Another build may have let the values rise together.
    const double least = world_.terminals.empty() ? grid_.least_value() : 0;
    for (Index unit = 0; unit < grid_.size(); ++unit)
      grid_.Assume(unit, grid_.value(unit) - least, grid_.costate(unit));
  }

  void Transfer(Archive& archive) override {
    archive.Part("critic", grid_);
    archive.Array("laws", laws_);
    archive.Array("misses", misses_);
    archive.Count("visits", visits_, kMaxCount);
    archive.Part("random", random_);
  }

 private:
  // What an action leads to.
  struct Outcome {
    double cost = 0;  // C(x, u), without the actor's error.
    Point mean = Point::Zero();
    Point deviation = Point::Zero();  // Of the noise.
    Grid::Critic critic;              // Its mean over the noise.
  };

  Eigen::Ref<Matrix> Law(Index unit) { return laws_.middleCols((1 + n_) * unit, 1 + n_); }
  Eigen::Ref<Matrix> Miss(Index unit) { return misses_.middleCols((1 + n_) * unit, 1 + n_); }

  // On the same grid that is the node of the same number, which needs no search.
  Index NearestNode(const Eigen::Map<const RowMajorMatrix>& states, Index unit) const {
    const Point centre = grid_.Centre(unit);
    const Point spacing = grid_.Spacing(unit);
    const auto cells = [&](Index node) {
      return (ToPoint(states.row(node).transpose()) - centre).cwiseQuotient(spacing).norm();
    };
    Index nearest = std::min(unit, states.rows() - 1);
    double least = cells(nearest);
    for (Index node = 0; node < states.rows() && least > 0.25; ++node) {
      if (cells(node) < least) least = cells(nearest = node);
    }
    return nearest;
  }

  // Noise, or a setpoint out of reach, adds to all values for 1 / (1 − γ) sweeps, and unevenly
  // enough to swamp their differences. So what they share is let fade, as in relative value
  // iteration, unless there is a terminal state, whose value is absolute.
  void Sweep(Index visits) {
    SetTerminalCost();
    const double level = world_.terminals.empty() ? kLevelFade * grid_.least_value() : 0;
    const Index size = grid_.size();
    for (Index k = 0; k < visits; ++k, ++visits_)
      Visit(grid_.InSweep(visits_ / size, visits_ % size), level);
  }

  // They start high, since they fall in far fewer sweeps than they rise.
  void GuessValues() {
    for (Index unit = 0; unit < grid_.size(); ++unit) {
      state_ = grid_.Centre(unit).head(n_);
      grid_.Set(unit, kLongestSettling * backup_.StageCost(state_, world_.near_rest.free_action()),
                Point::Zero());
    }
  }

  void SetTerminalCost() {
    grid_.SetTerminalCost(ToPoint(world_.near_rest.centre()),
                          ToSquare(world_.near_rest.terminal_slope()));
  }

  void Accumulate(const Point& state, double share, Grid::Critic& sum) {
    if (world_.terminals.empty() || !world_.terminals.Contains(state.head(n_))) {
      grid_.Accumulate(state, share, sum);
      return;
    }
    world_.terminals.Critic(state.head(n_), terminal_);
    sum.value += share * terminal_.value;
    sum.costate += share * ToPoint(terminal_.costate);
    sum.slope += share * ToSquare(terminal_.slope);
  }

  // Of trial_ at state_. An action that costs over `bar` before its noise is counted is not judged
  // further.
  Outcome Judge(double bar = std::numeric_limits<double>::infinity()) {
    world_.model.Step(state_, trial_, next_);
    const double stage = backup_.StageCost(state_, trial_);
    Outcome outcome;
    outcome.mean = ToPoint(next_);
    Accumulate(outcome.mean, 1, outcome.critic);
    outcome.cost = stage + problem_.discount * outcome.critic.value;
    if (problem_.method == Method::kConventional || outcome.cost > bar) return outcome;

    const Square noise = ToSquare(world_.model.Noise());
    outcome.deviation = noise.diagonal().cwiseSqrt();
    // Cubature along the columns of the Cholesky factor.
    const Point first = noise.col(0) / (outcome.deviation(0) + kTiny);
    const Point second(0, std::sqrt(std::max(noise(1, 1) - first(1) * first(1), 0.0)));
    outcome.critic = {};
    for (const double reach : {-std::numbers::sqrt2, std::numbers::sqrt2}) {
      Accumulate(outcome.mean + reach * first, 0.25, outcome.critic);
      Accumulate(outcome.mean + reach * second, 0.25, outcome.critic);
    }
    outcome.cost = stage + problem_.discount * outcome.critic.value;
    return outcome;
  }

  void Keep(const Outcome& outcome) {
    best_ = trial_;
    outcome_ = outcome;
  }

  // Starts a search from trial_. Where a bound is missing, the search spans what the action has
  // needed so far and some more.
  void Begin(VectorView lower, VectorView upper) {
    trial_ = trial_.cwiseMax(lower).cwiseMin(upper);
    for (Index j = 0; j < m_; ++j) {
      const double span = 2 * world_.region.radius(n_ + j) + std::abs(trial_(j));
      low_(j) = std::isfinite(lower(j)) ? lower(j) : trial_(j) - span;
      high_(j) = std::isfinite(upper(j)) ? upper(j) : trial_(j) + span;
    }
    Keep(Judge());
  }

  // Keeps trial_ if it is the best action yet.
  void Try() {
    if (trial_ == best_) return;
    const Outcome outcome = Judge(outcome_.cost);
    if (outcome.cost < outcome_.cost) Keep(outcome);
  }

  // Theorem 2's root near the best action.
  LocalActor& Newton(VectorView lower, VectorView upper) {
    backup_.Linearise(state_, best_);
    backup_.next().costate = outcome_.critic.costate.head(n_);
    const Square cell = spacing_ * spacing_.transpose();
    backup_.next().slope =
        Convex(outcome_.critic.slope.cwiseProduct(cell)).cwiseQuotient(cell).topLeftCorner(n_, n_);
    lower_ = lower.cwiseMax(best_ - (high_ - low_) / kIntervals);
    upper_ = upper.cwiseMin(best_ + (high_ - low_) / kIntervals);
    return backup_.ActorTarget(lower_, upper_, backup_.next().slope);
  }

  // Sets trial_ to the actor's action.
  void Act(const Grid::Activation& active) {
    trial_.setZero();
    for (int k = 0; k < 4; ++k) trial_ += active.weights[k] * laws_.col((1 + n_) * active.units[k]);
  }

  // The cost of holding an action for some steps and then following the actor, without noise.
  double Rollout(VectorView state, const Vector& action, int held_steps) {
    state_ = state;
    double cost = 0;
    double weight = 1;
    for (int step = 0; step < kShortestHorizon; ++step) {
      Act(grid_.Activate(ToPoint(state_)));
      if (step < held_steps) trial_ = action;
      cost += weight * backup_.StageCost(state_, trial_);
      weight *= problem_.discount;
      world_.model.Step(state_, trial_, next_);
      state_ = next_;
      if (world_.terminals.Contains(state_)) break;
    }
    Grid::Critic end;
    Accumulate(ToPoint(state_), 1, end);
    return cost + weight * end.value;
  }

  // `level` is taken off the step's cost.
  void Visit(Index unit, double level) {
    const Point centre = grid_.Centre(unit);
    state_ = centre.head(n_);
    spacing_ = grid_.Spacing(unit);
    trial_ = Law(unit).col(0);
    Begin(problem_.action_min, problem_.action_max);
    // Rivals: a corner of the actions' range, its opposite, and a point inside.
    for (Index j = 0; j < m_; ++j) move_(j) = random_.Uniform();
    trial_ = (move_.array() < 0.5).select(low_, high_);
    Try();
    trial_ = (move_.array() < 0.5).select(high_, low_);
    Try();
    trial_ = low_ + move_.cwiseProduct(high_ - low_);
    Try();

    // A unit takes the Newton step only if that lowers C, so that sweeps settle.
    LocalActor& actor = Newton(problem_.action_min, problem_.action_max);
    trial_ = actor.action;
    Try();
    actor.action = best_;
    if (!(std::abs(outcome_.cost) < kHuge) || !actor.gain.allFinite()) return;
    backup_.UpdateLaw(Law(unit), Miss(unit));
    const Point costate = ToPoint(backup_.CriticTarget().costate);
    const double value = outcome_.cost + backup_.ActorErrorCost() - level;

    // A slow plant's step mostly ends in the cell where it began, so most of an update would only
    // come back to it at later visits. This takes those visits at once.
    const Point travel = (outcome_.mean - centre).cwiseAbs() + outcome_.deviation;
    const double own = (1 - travel.array() / spacing_.array()).max(0).prod();
    const Matrix& jacobian = backup_.model().jacobian;
    double drift = 0;
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < n_; ++j) {
        const double loop = jacobian(i, j) + jacobian.row(i).tail(m_).dot(actor.gain.col(j));
        drift += std::abs(loop - (i == j ? 1 : 0)) * spacing_(j) / spacing_(i);
      }
    }
    const double rest = 1 - kLargestSelfWeight * own;
    const Point change = (costate - grid_.costate(unit)) / (rest + own * drift);
    if (!change.allFinite()) return;
    grid_.Set(unit, std::lerp(grid_.value(unit), value, 1 / rest), grid_.costate(unit) + change);
  }

  World world_;
  const Problem& problem_;
  Index n_, m_;

  Grid grid_;
  Matrix laws_, misses_;  // Each unit's, side by side.
  std::int64_t visits_ = 0;
  Random random_{0};

  Backup backup_;
  LocalCritic terminal_;
  Vector state_, next_, best_, trial_, move_, low_, high_, lower_, upper_;
  Point spacing_ = Point::Ones();  // Of the units around state_.
  Outcome outcome_;                // Of best_.
};

}  // namespace

std::unique_ptr<Planner> MakeGridPlanner(const World& world) {
  return std::make_unique<GridPlanner>(world);
}

}  // namespace wary
