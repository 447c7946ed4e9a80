#include "core/policy/path/path_planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/base/random.h"
#include "core/policy/path/critic_network.h"
#include "core/policy/path/solver.h"
#include "core/policy/path/tuning.h"

namespace wary {
namespace {

// A path that began with random actions.
struct RivalPath {
  void Transfer(Archive& archive) {
    archive.Part("path", path);
    archive.Count("sweeps", sweeps, kFreshSweeps + kRefiningSweeps);
  }

  Path path;
  Index sweeps = 0;
};

class PathPlanner final : public Planner {
 public:
  explicit PathPlanner(const World& world)
      : world_(world),
        problem_(world.problem),
        network_(world),
        live_(problem_.states(), problem_.actions()),
        of_live_{live_},
        of_kept_{live_},
        solver_(world, network_),
        best_(live_),
        trial_(live_),
        guide_(live_),
        no_course_(problem_.states(), 0) {}

  bool follows_courses() const override { return true; }
  bool arrives() const override { return live_.arrives; }

  void Rehearse(VectorView state, bool fresh, double effort) override {
    starts_episode_ = !std::exchange(fresh_, fresh) && fresh;
    // After a new start, a new setpoint or a jump an answer may be waiting, which will plan for
    // itself.
    const bool astray = !(network_.Nearest(state, live_).distance < kNearby);
    const bool strays = !std::exchange(astray_, astray) && astray;
    hurried_ = std::exchange(retargeted_, false) || starts_episode_ || strays;
    if (hurried_ || on_course_) return;
    solver_.Pose(problem_.action_min, problem_.action_max, no_course_);
    if (live_.length > 0 && !live_.arrives && !fresh && world_.near_rest.Share(state) < 1) {
      Seek(state);
    } else {
      of_live_.sweeps = 0;
    }

    // The network pays back any excess before it gets more.
    credit_ = std::min(credit_, 0.0) + effort * effort * kWorkPerStep;
    while (network_.size() > 0 && credit_ > 0) {
      const std::int64_t start = solver_.work();
      Refresh(turn_++ % network_.size());
      ChallengeKept();
      credit_ -= static_cast<double>(solver_.work() - start);
    }
  }

  void Fade(double /*share*/) override {
    network_.Distrust();
    of_live_.sweeps = of_kept_.sweeps = 0;
    retargeted_ = true;
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, MatrixView course,
              Decision& decision) override {
    solver_.Pose(lower, upper, course);
    const std::int64_t start = solver_.work();
    const bool familiar = LayCheapest(state) < kNearby;
    const auto budget = static_cast<std::int64_t>(kWorkPerStep);
    Optimise(best_, kRefiningSweeps, start + budget / 2);
    // No rehearsal has been here, or will follow, as for a question or a frozen session's new
    // start.
    if (!familiar && !hurried_) {
      const std::int64_t end = start + kFreshSweeps * budget / kRefiningSweeps;
      Optimise(best_, kFreshSweeps, end);
      Random random(0);
      while (!best_.arrives && solver_.work() < end) {
        LayRandom(state, random, trial_);
        Optimise(trial_, kFreshSweeps, end);
        if (trial_.cost < best_.cost) std::swap(best_, trial_);
      }
      solver_.Improve(best_);
    }
    decision.costate = solver_.costate();
    decision.covariance.noalias() = solver_.miss().lazyProduct(solver_.miss().transpose());
    decision.action = best_.law(0).col(0);
    decided_on_course_ = course.cols() > 0;
  }

  void Commit(bool learning) override {
    const bool found = best_.arrives && !live_.arrives;
    live_.Assign(best_);
    hurried_ = false;
    on_course_ = decided_on_course_;
    if (!(std::exchange(starts_episode_, false) || found) || !learning || on_course_) return;
    const Index place = network_.Admit(live_.centres.col(0));
    Path& kept = network_.path(place);
    kept.Assign(live_);
    if (contested_ == place) of_kept_.sweeps = 0;
  }

  void Save(Record& record) const override {
    SavePath(live_, record);
    network_.Save(record);
  }

  void Load(const Record& record) override {
    if (!record.plan.paths.empty()) LoadPath(record.plan.paths[0], live_);
    network_.Load(record);
  }

  void Transfer(Archive& archive) override {
    archive.Part("network", network_);
    archive.Part("live", live_);
    archive.Part("of_live", of_live_);
    archive.Part("of_kept", of_kept_);
    archive.Count("turn", turn_, kMaxCount);
    archive.Count("contested", contested_, CriticNetwork::kPaths - 1);
    archive.Count("starts_episode", starts_episode_, true);
    archive.Count("fresh", fresh_, true);
    archive.Count("astray", astray_, true);
    archive.Count("hurried", hurried_, true);
    archive.Count("retargeted", retargeted_, true);
    archive.Count("on_course", on_course_, true);
    archive.Number("credit", credit_);
    archive.Part("random", random_);
  }

 private:
  // Sweeps at least once. Returns whether there is more to gain.
  bool Optimise(Path& path, int most_sweeps, std::int64_t end = kMaxCount) {
    for (int sweep = 0; sweep == 0 || (sweep < most_sweeps && solver_.work() < end); ++sweep) {
      if (!solver_.Improve(path)) return false;
    }
    return true;
  }

  // Sets best_ to the cheapest path from the state that the live path, the actor or the regulator
  // can guide. Returns the distance to the nearest of their units.
  double LayCheapest(VectorView state) {
    const CriticNetwork::Place on_live = network_.Nearest(state, live_);
    solver_.Follow(state, live_, on_live.unit, best_);
    const auto attempt = [&](const Path& guide, Index first) {
      solver_.Follow(state, guide, first, trial_);
      if (trial_.cost < best_.cost) std::swap(best_, trial_);
    };
    CriticNetwork::Place nearest;
    Index chosen = 0;
    for (Index k = 0; k < network_.size(); ++k) {
      const CriticNetwork::Place place = network_.Nearest(state, network_.path(k));
      if (!(place.distance < nearest.distance)) continue;
      nearest = place;
      chosen = k;
    }
    if (nearest.distance < std::max(on_live.distance, kNearby) && network_.size() > 0)
      attempt(network_.path(chosen), nearest.unit);
    guide_.length = 0;
    if (live_.length > 0) attempt(guide_, 0);
    // A regulator that is not yet credible may still hold the plant where the plan would drop it.
    if (!world_.near_rest.credible()) {
      GuideByRegulator();
      attempt(guide_, 0);
    }
    return std::min(nearest.distance, on_live.distance);
  }

  void GuideByRegulator() {
    Regulator& regulator = world_.near_rest.regulator();
    const Vector& point = regulator.model().point;
    guide_.length = solver_.Horizon();
    for (Index t = 0; t < guide_.length; ++t) {
      guide_.centres.col(t) = point.head(problem_.states());
      guide_.law(t) << point.tail(problem_.actions()), regulator.gain();
    }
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

  // Brings a path of the network up to date with the model, and trains its units.
  void Refresh(Index k) {
    Path& path = network_.path(k);
    network_.critics(k).length = 0;
    solver_.Follow(path.centres.col(0), path, 0, best_);
    solver_.Improve(best_);
    path.Assign(best_);
    if (path.arrives) solver_.Train(path, network_.critics(k));
  }

  // Gives a rival more sweeps from this state. Returns whether it has had enough.
  bool Advance(VectorView state, RivalPath& rival) {
    if (rival.sweeps == 0) {
      LayRandom(state, random_, best_);
    } else {
      solver_.Follow(state, rival.path, 0, best_);
    }
    const bool unsettled = Optimise(best_, kRefiningSweeps);
    rival.path.Assign(best_);
    rival.sweeps += kRefiningSweeps;
    return !unsettled || rival.sweeps >= kFreshSweeps;
  }

  // Improves a live path that does not arrive. Its rival branches off where the plant will be once
  // the rival has had its sweeps.
  void Seek(VectorView state) {
    solver_.Follow(state, live_, network_.Nearest(state, live_).unit, best_);
    Optimise(best_, kRefiningSweeps);
    live_.Assign(best_);
    const Index lead = std::max<Index>((kFreshSweeps - of_live_.sweeps) / kRefiningSweeps - 1, 0);
    Advance(live_.centres.col(std::min(lead, live_.length)), of_live_);
    if (lead == 0) {
      of_live_.sweeps = 0;
      if (of_live_.path.cost < live_.cost) live_.Assign(of_live_.path);
    }
    live_.arrives = false;  // So that the decision, if it does arrive, is kept as a find.
  }

  void ChallengeKept() {
    if (of_kept_.sweeps == 0 || contested_ >= network_.size()) {
      of_kept_.sweeps = 0;
      contested_ = (contested_ + 1) % network_.size();
    }
    Path& kept = network_.path(contested_);
    if (!Advance(kept.centres.col(0), of_kept_)) return;
    of_kept_.sweeps = 0;
    Refresh(contested_);
    if (!(of_kept_.path.cost < kept.cost)) return;
    kept.Assign(of_kept_.path);
    network_.critics(contested_).length = 0;
  }

  World world_;
  const Problem& problem_;

  CriticNetwork network_;
  Path live_;  // The latest decision's.
  RivalPath of_live_, of_kept_;
  std::int64_t turn_ = 0;
  Index contested_ = 0;
  bool starts_episode_ = false;
  bool fresh_ = false, astray_ = false;  // At the last rehearsal.
  bool retargeted_ = false;              // Since then.
  bool hurried_ = false;
  bool on_course_ = false;
  double credit_ = 0;  // Work that the network may still take.
  Random random_{0};

  PathSolver solver_;
  Path best_, trial_, guide_;
  bool decided_on_course_ = false;
  Matrix no_course_;
};

}  // namespace

std::unique_ptr<Planner> MakePathPlanner(const World& world) {
  return std::make_unique<PathPlanner>(world);
}

}  // namespace wary
