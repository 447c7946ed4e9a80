#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "core/random.h"
#include "core/rbf_backup.h"
#include "core/rbf_grid.h"
#include "core/rbf_grid_planner.h"

namespace wary {
namespace {

using Point = RbfGrid::Point;
using Square = Eigen::Matrix2d;

constexpr double kVisitsPerStep = 120;
constexpr double kRelaxationsPerStep = 2500;
// Decide() tries this many intervals of each action's range. A Newton step may cross one.
constexpr int kIntervals = 8;
constexpr double kNewtonSteps = 2;
// Noise below this many cells is left to the targets' second-order terms.
constexpr double kSlightNoise = 0.02;
// Each update gives up this share of the least value. That changes no costate, but the level of the
// values settles sooner, and stays bounded without a discount.
constexpr double kLevelling = 0.02;
// A unit whose step mostly ends in its own cell moves up to 1 / (1 − this) times as far.
constexpr double kLargestEcho = 0.9;
constexpr double kLargestValue = 1e100;

// Where an action leads, in cells.
struct Outcome {
  Point mean = Point::Zero();
  Square noise_root = Square::Zero();
};

// A unit's targets as of its last visit, less the parts that come from the critic at the next
// state.
struct Memo {
  Outcome outcome;
  Square pull_back = Square::Zero();  // γ (∂x'/∂x)ᵀ, through the actor too.
  Point costate = Point::Zero();
  double value = 0;
  double value_gain = 0;
  double costate_gain = 0;
  double padding = 0;
};
constexpr Index kMemoSize = sizeof(Memo) / sizeof(double);

// The nearest positive semidefinite matrix, so that Theorem 2 seeks a minimum.
Square Convex(const Square& slope) {
  Square symmetric = (slope + slope.transpose()) / 2;
  const double middle = symmetric.trace() / 2;
  const double gap = Point(symmetric(0, 0) - middle, symmetric(0, 1)).norm();
  if (middle >= gap) return symmetric;
  if (middle <= -gap) return Square::Zero();
  return (middle + gap) / (2 * gap) * (symmetric - (middle - gap) * Square::Identity());
}

class GridPlanner final : public RbfPlanner {
 public:
  explicit GridPlanner(const RbfWorld& world)
      : world_(world),
        problem_(world.problem),
        n_(problem_.states()),
        m_(problem_.actions()),
        grid_(problem_),
        laws_(Matrix::Zero(m_, (1 + n_) * grid_.size())),
        misses_(laws_),
        memos_(grid_.size()),
        backup_(problem_, world.model, world.anchor.free_action()),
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
    SetBowl();
    const Index size = grid_.size();
    const Index visits = std::min(static_cast<Index>(effort * kVisitsPerStep), size);
    for (Index k = 0; k < visits; ++k, ++visits_)
      Visit(grid_.InSweep(visits_ / size, visits_ % size));
    level_ = kLevelling * grid_.LeastValue();
    const Index relaxations = std::min(static_cast<Index>(effort * kRelaxationsPerStep), 4 * size);
    for (Index k = 0; k < relaxations; ++k, ++relaxations_) {
      Relax(grid_.InSweep(relaxations_ / size, relaxations_ % size));
    }
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    SetBowl();
    state_ = state;
    const RbfGrid::Activation active = grid_.Activate(grid_.Position(state));
    trial_.setZero();
    decision.covariance.setZero();
    for (int k = 0; k < 4; ++k) {
      const auto miss = Miss(active.units[k]).col(0);
      trial_ += active.weights[k] * Law(active.units[k]).col(0);
      decision.covariance.noalias() += active.weights[k] * miss.lazyProduct(miss.transpose());
    }
    Begin(lower, upper);
    world_.anchor.Act(state, trial_);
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
    for (int step = 0; step < kNewtonSteps; ++step) Refine(lower, upper, 0);
    decision.action = best_;

    RbfGrid::Critic critic;
    grid_.Accumulate(grid_.Position(state), 1, critic);
    decision.costate = critic.costate.cwiseQuotient(grid_.cell()).head(n_);
  }

  void Transfer(Archive& archive) override {
    archive.Part("critic", grid_);
    archive.Array("laws", laws_);
    archive.Array("misses", misses_);
    archive.Numbers("memos", {memos_[0].outcome.mean.data(), kMemoSize * memos_.size()});
    archive.Count("visits", visits_, kMaxCount);
    archive.Count("relaxations", relaxations_, kMaxCount);
    archive.Number("level", level_);
    archive.Part("random", random_);
  }

 private:
  Eigen::Ref<Matrix> Law(Index unit) { return laws_.middleCols((1 + n_) * unit, 1 + n_); }
  Eigen::Ref<Matrix> Miss(Index unit) { return misses_.middleCols((1 + n_) * unit, 1 + n_); }

  void SetBowl() {
    grid_.SetBowl(world_.anchor.centre(), world_.anchor.regulator().critic().slope);
  }

  void Accumulate(const Point& position, double share, RbfGrid::Critic& sum) {
    if (!world_.terminals.empty()) {
      grid_.State(position, next_);
      if (world_.terminals.Contains(next_)) {
        world_.terminals.Critic(next_, terminal_);
        const auto cell = grid_.cell().head(n_).asDiagonal();
        sum.value += share * terminal_.value;
        sum.costate.head(n_) += share * (cell * terminal_.costate);
        sum.slope.topLeftCorner(n_, n_) += share * (cell * terminal_.slope * cell);
        return;
      }
    }
    grid_.Accumulate(position, share, sum);
  }

  // The critic's mean over η, by cubature.
  RbfGrid::Critic Expect(const Outcome& outcome) {
    RbfGrid::Critic sum;
    if (outcome.noise_root(0, 0) == 0) {
      Accumulate(outcome.mean, 1, sum);
      return sum;
    }
    for (int k = 0; k < 2; ++k) {
      Accumulate(outcome.mean + std::numbers::sqrt2 * outcome.noise_root.col(k), 0.25, sum);
      Accumulate(outcome.mean - std::numbers::sqrt2 * outcome.noise_root.col(k), 0.25, sum);
    }
    return sum;
  }

  Outcome Foresee(const Vector& action) {
    world_.model.Step(state_, action, next_);
    Outcome outcome{.mean = grid_.Position(next_)};
    if (problem_.method == Method::kConventional) return outcome;
    const Matrix& noise = world_.model.Noise();
    Square& root = outcome.noise_root;
    root(0, 0) = std::sqrt(noise(0, 0));
    if (n_ > 1) {
      root(1, 0) = noise(1, 0) / root(0, 0);
      root(1, 1) = std::sqrt(std::max(noise(1, 1) - root(1, 0) * root(1, 0), 0.0));
    }
    root.array().colwise() /= grid_.cell().array();
    if (root.squaredNorm() < kSlightNoise * kSlightNoise) root.setZero();
    return outcome;
  }

  // Starts a search from trial_. Where a bound is missing, the search spans what the action has
  // needed so far and some more.
  void Begin(VectorView lower, VectorView upper) {
    trial_ = trial_.cwiseMax(lower).cwiseMin(upper);
    for (Index j = 0; j < m_; ++j) {
      const double span = 2 * world_.model.inputs().radius(n_ + j) + std::abs(trial_(j));
      low_(j) = std::isfinite(lower(j)) ? lower(j) : trial_(j) - span;
      high_(j) = std::isfinite(upper(j)) ? upper(j) : trial_(j) + span;
    }
    best_cost_ = std::numeric_limits<double>::quiet_NaN();
    Try();
  }

  // Keeps trial_ if it is the best action yet.
  bool Try(bool verify = true) {
    const bool first = std::isnan(best_cost_);
    if (!first && trial_ == best_) return false;
    const Outcome outcome = Foresee(trial_);
    const RbfGrid::Critic critic = Expect(outcome);
    const double stage = backup_.Cost(state_, trial_);
    const double cost = stage + problem_.discount * critic.value;
    if (verify && !first && !(cost < best_cost_)) return false;
    best_ = trial_;
    best_cost_ = cost;
    best_stage_ = stage;
    best_outcome_ = outcome;
    best_critic_ = critic;
    return true;
  }

  // Moves the best action toward the root of Theorem 2, as far as that lowers C.
  void Refine(VectorView lower, VectorView upper, bool verify = true) {
    local_ = &backup_.Linearise(state_, best_);
    const auto per_cell = grid_.cell().cwiseInverse().eval();
    backup_.next().costate = best_critic_.costate.cwiseProduct(per_cell).head(n_);
    backup_.next().slope = Convex(best_critic_.slope)
                               .cwiseProduct(per_cell * per_cell.transpose())
                               .topLeftCorner(n_, n_);
    lower_ = lower.cwiseMax(best_ - (high_ - low_) / kIntervals);
    upper_ = upper.cwiseMin(best_ + (high_ - low_) / kIntervals);
    actor_ = &backup_.ActorTarget(lower_, upper_);
    move_ = actor_->action - best_;
    trial_ = actor_->action;
    if (!Try(verify)) {
      trial_ = best_ + 0.3 * move_;
      Try();
    }
    actor_->action = best_;
  }

  void Visit(Index unit) {
    const Point centre = grid_.Centre(unit);
    grid_.State(centre, state_);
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
    Refine(problem_.action_min, problem_.action_max);
    if (!(std::abs(best_cost_) < kLargestValue) || !actor_->gain.allFinite()) return;

    backup_.Teach(Law(unit), Miss(unit));
    Memo& memo = memos_[unit];
    memo.costate.head(n_) = backup_.CriticTarget().costate.cwiseProduct(grid_.cell().head(n_));
    Square loop = Square::Identity();
    loop.topLeftCorner(n_, n_).noalias() =
        local_->jacobian.leftCols(n_) + local_->jacobian.rightCols(m_).lazyProduct(actor_->gain);
    loop = grid_.cell().cwiseInverse().asDiagonal() * loop * grid_.cell().asDiagonal();
    memo.outcome = best_outcome_;
    memo.pull_back = problem_.discount * loop.transpose();
    memo.costate -= memo.pull_back * best_critic_.costate;
    memo.value = best_stage_ + backup_.ActorErrorCost();

    const Point spread = memo.outcome.noise_root.rowwise().norm();
    const double own =
        (1 - (memo.outcome.mean - centre).array().abs() - spread.array()).max(0).prod();
    const double rest = 1 - kLargestEcho * own;
    memo.value_gain = 1 / rest;
    memo.costate_gain = 1 / (rest + own * (loop - Square::Identity()).cwiseAbs().sum());
    Relax(unit);
  }

  void Relax(Index unit) {
    const Memo& memo = memos_[unit];
    if (memo.value_gain == 0) return;
    const RbfGrid::Critic next = Expect(memo.outcome);
    const double target = memo.value + problem_.discount * next.value - level_;
    const double value = grid_.value(unit) + memo.value_gain * (target - grid_.value(unit));
    Point costate = grid_.costate(unit);
    costate += memo.costate_gain * (memo.costate + memo.pull_back * next.costate - costate);
    if (std::abs(value) + costate.lpNorm<1>() < kLargestValue) grid_.Set(unit, value, costate);
  }

  RbfWorld world_;
  const Problem& problem_;
  Index n_, m_;

  RbfGrid grid_;
  Matrix laws_, misses_;  // Each unit's, side by side.
  std::vector<Memo> memos_;
  std::int64_t visits_ = 0;
  std::int64_t relaxations_ = 0;
  double level_ = 0;
  Random random_{0};

  RbfBackup backup_;
  const LocalModel* local_ = nullptr;
  LocalActor* actor_ = nullptr;
  LocalCritic terminal_;
  Vector state_, next_, best_, trial_, move_, low_, high_, lower_, upper_;
  double best_cost_ = 0;
  double best_stage_ = 0;
  Outcome best_outcome_;
  RbfGrid::Critic best_critic_;
};

}  // namespace

std::unique_ptr<RbfPlanner> MakeGridPlanner(const RbfWorld& world) {
  return std::make_unique<GridPlanner>(world);
}

}  // namespace wary
