#include "core/policy/path/path_planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "core/base/record_parts.h"
#include "core/policy/path/path.h"
#include "core/policy/path/tuning.h"

namespace wary {
namespace {

constexpr Index kStarts = 4;

class PathPlanner final : public Planner {
 public:
  explicit PathPlanner(const World& world)
      : world_(world),
        problem_(world.problem),
        live_(problem_.states(), problem_.actions()),
        starts_(kStarts, live_),
        rival_(live_),
        solver_(world),
        best_(live_),
        trial_(live_),
        guide_(live_),
        deviation_(problem_.states()) {}

  void Rehearse(VectorView state, bool fresh, double effort) override {
    solver_.BoundFirstAction(problem_.action_min, problem_.action_max);
    const std::int64_t start = solver_.work();
    const double budget = effort * effort * kWorkPerStep;
    // The path from this state, its rival and the episodes' starts have equal parts.
    const double part = budget / 3;
    const auto spent = [&] { return static_cast<double>(solver_.work() - start); };

    if (world_.near_rest.Share(state) < 1 || fresh) {
      LayCheapest(state);
      while (solver_.Improve(best_) && spent() < part) {
      }
      if (!best_.arrives && spent() < 2 * part) {
        LayRandom(state, random_, trial_);
        while (solver_.Improve(trial_) && spent() < 2 * part) {
        }
        if (trial_.cost < best_.cost) std::swap(best_, trial_);
      }
      Copy(best_, live_);
      if (fresh) NoteStart();
    }

    // The starts get what is left. They pay back any excess before they get more.
    const double allowed = std::max(budget, spent() + part) - std::abs(debt_);
    if (starts_noted_ > 0 && spent() < allowed) {
      Refresh(starts_[turn_++ % std::min(starts_noted_, kStarts)]);
      do {
        AdvanceRival();
      } while (spent() < allowed);
    }
    debt_ = std::max(spent() - allowed, 0.0);
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    solver_.BoundFirstAction(lower, upper);
    const std::int64_t end = solver_.work() + kWorkOnNewGround;
    if (LayCheapest(state) > kNearby) {
      Optimise(best_, kFreshSweeps, end);
      Random random(0);
      while (!best_.arrives && solver_.work() < end) {
        LayRandom(state, random, trial_);
        Optimise(trial_, kFreshSweeps, end);
        if (trial_.cost < best_.cost) std::swap(best_, trial_);
      }
    }
    Optimise(best_, kRefiningSweeps);
    decision.action = best_.law(0).col(0);
    decision.costate = solver_.costate();
    decision.covariance.noalias() = solver_.miss().lazyProduct(solver_.miss().transpose());
  }

  void Save(Record& record) const override {
    for (Index k = 0; k <= kStarts; ++k) {
      const Path& path = k == 0 ? live_ : starts_[k - 1];
      Record::Nodes& nodes = record.plan.paths.emplace_back();
      for (Index t = 0; t < path.length; ++t) AppendNode(path.centres.col(t), path.law(t), nodes);
    }
  }

  void Load(const Record& record) override {
    const Index n = problem_.states();
    for (Index k = 0; k < std::ssize(record.plan.paths) && starts_noted_ < kStarts; ++k) {
      const Record::Nodes& nodes = record.plan.paths[k];
      if (nodes.states.empty()) continue;
      Path& path = k == 0 ? live_ : starts_[starts_noted_++];
      path.length = std::min(std::ssize(nodes.states) / n, Path::kLongest);
      path.centres.leftCols(path.length) = AsRows(nodes.states, n).topRows(path.length).transpose();
      for (Index t = 0; t < path.length; ++t) path.law(t) = LawAt(nodes, t, n, problem_.actions());
    }
  }

  void Transfer(Archive& archive) override {
    archive.Part("live", live_);
    for (Index k = 0; k < kStarts; ++k) archive.Part("start" + std::to_string(k), starts_[k]);
    archive.Part("rival", rival_);
    archive.Count("starts_noted", starts_noted_, kMaxCount);
    archive.Count("turn", turn_, kMaxCount);
    archive.Count("contested", contested_, kStarts - 1);
    archive.Count("rival_sweeps", rival_sweeps_, kFreshSweeps);
    archive.Number("debt", debt_);
    archive.Part("random", random_);
  }

 private:
  // Leaves the unused units alone, so that scratch never leaks into saved state.
  static void Copy(const Path& from, Path& to) {
    const Index columns = from.length * (from.centres.rows() + 1);
    to.length = from.length;
    to.centres.leftCols(from.length + 1) = from.centres.leftCols(from.length + 1);
    to.laws.leftCols(columns) = from.laws.leftCols(columns);
    to.cost = from.cost;
    to.arrives = from.arrives;
    to.damping = from.damping;
  }

  void Optimise(Path& path, int most_sweeps,
                std::int64_t end = std::numeric_limits<std::int64_t>::max()) {
    for (int sweep = 0; sweep < most_sweeps && solver_.work() < end; ++sweep) {
      if (!solver_.Improve(path)) return;
    }
  }

  double Distance(VectorView a, VectorView b) {
    deviation_ = a - b;
    problem_.Wrap(deviation_);
    return world_.region.Length(deviation_);
  }

  // Sets best_ to the cheapest path from the state that the regulator or a kept path can guide.
  // Returns the distance to the nearest unit.
  double LayCheapest(VectorView state) {
    guide_.length = 0;
    solver_.Follow(state, guide_, 0, best_);
    double nearest = std::numeric_limits<double>::infinity();
    for (Index k = 0; k <= kStarts; ++k) {
      const Path& guide = k < kStarts ? starts_[k] : live_;
      if (guide.length == 0) continue;
      Index first = 0;
      double least = std::numeric_limits<double>::infinity();
      for (Index t = 0; t < guide.length; ++t) {
        const double distance = Distance(state, guide.centres.col(t));
        if (distance < least) first = t;
        least = std::min(least, distance);
      }
      nearest = std::min(nearest, least);
      solver_.Follow(state, guide, first, trial_);
      if (trial_.cost < best_.cost) std::swap(best_, trial_);
    }
    return nearest;
  }

  // Lays a path that holds random actions for random spells, and then turns to the regulator.
  void LayRandom(VectorView state, Random& random, Path& path) {
    const auto horizon = static_cast<double>(solver_.Horizon());
    const double change = 1 / (1 + random.Uniform() * horizon * kLongestSpell);
    const double size = random.Uniform();
    guide_.length = static_cast<Index>(std::ceil(horizon * random.Uniform()));
    for (Index t = 0; t < guide_.length; ++t) {
      guide_.centres.col(t) = state;
      guide_.law(t).setZero();
      for (Index j = 0; j < problem_.actions(); ++j) {
        const double radius = world_.region.radius(problem_.states() + j);
        guide_.law(t)(j, 0) =
            t > 0 && random.Uniform() > change
                ? guide_.law(t - 1)(j, 0)
                : world_.near_rest.free_action()(j) + size * radius * random.Symmetric();
      }
    }
    solver_.Follow(state, guide_, 0, path);
  }

  // Keeps the live path as that of an episode's start, in place of any from about the same state.
  void NoteStart() {
    for (Path& path : starts_) {
      if (path.length > 0 && Distance(path.centres.col(0), live_.centres.col(0)) < kNearby) {
        Copy(live_, path);
        return;
      }
    }
    Copy(live_, starts_[starts_noted_++ % kStarts]);
  }

  // Brings a kept path up to date with the model.
  void Refresh(Path& path) {
    solver_.Follow(path.centres.col(0), path, 0, best_);
    Optimise(best_, kRefiningSweeps);
    Copy(best_, path);
  }

  // Gives the rival one sweep. Once it has had them all, another challenges the next start.
  void AdvanceRival() {
    if (rival_sweeps_ == 0) {
      contested_ = (contested_ + 1) % std::min(starts_noted_, kStarts);
      LayRandom(starts_[contested_].centres.col(0), random_, best_);
    } else {
      solver_.Follow(starts_[contested_].centres.col(0), rival_, 0, best_);
    }
    const bool unsettled = solver_.Improve(best_);
    Copy(best_, rival_);
    if (unsettled && ++rival_sweeps_ < kFreshSweeps) return;
    rival_sweeps_ = 0;
    Refresh(starts_[contested_]);
    if (rival_.cost < starts_[contested_].cost) Copy(rival_, starts_[contested_]);
  }

  World world_;
  const Problem& problem_;

  Path live_;
  std::vector<Path> starts_;
  Path rival_;
  Index starts_noted_ = 0;
  std::int64_t turn_ = 0;
  Index contested_ = 0;
  int rival_sweeps_ = 0;
  double debt_ = 0;
  Random random_{0};

  PathSolver solver_;
  Path best_, trial_, guide_;
  Vector deviation_;
};

}  // namespace

std::unique_ptr<Planner> MakePathPlanner(const World& world) {
  return std::make_unique<PathPlanner>(world);
}

}  // namespace wary
