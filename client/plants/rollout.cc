#include "client/plants/rollout.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/plants/simulation.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

constexpr std::uint64_t kTestSeed = 0x74657374'00000000;  // Far from any seed of a learning run.

using Runs = std::vector<const Simulation*>;
using Actions = absl::StatusOr<std::vector<Vector>>;

// Episode i meets the noise numbered first + i.
absl::StatusOr<std::vector<Episode>> PlayInLockstep(Plant plant, const std::vector<Vector>& starts,
                                                    std::size_t first, int steps,
                                                    absl::FunctionRef<Actions(const Runs&)> act) {
  plant.episode_steps = 0;
  const StageCost stage_cost(plant.config);
  const Vector idle = Vector::Zero(std::ssize(plant.config.actions));
  std::vector<Episode> episodes(starts.size());
  std::vector<Simulation> runs;
  for (const Vector& start : starts) {
    runs.emplace_back(plant, kTestSeed + first + runs.size()).Reset(start);
  }

  for (int step = 0; step < steps; ++step) {
    Runs live;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].diverged()) {
        episodes[i].cost = std::numeric_limits<double>::infinity();
      } else if (runs[i].Observe().terminal) {
        episodes[i].cost += stage_cost(runs[i].output(), idle, runs[i].setpoint());
      } else {
        live.push_back(&runs[i]);
      }
    }
    if (live.empty()) continue;
    WARY_ASSIGN_OR_RETURN(const std::vector<Vector> actions, act(live));
    for (std::size_t k = 0; k < live.size(); ++k) {
      const std::ptrdiff_t i = live[k] - runs.data();
      episodes[i].states.push_back(runs[i].state());
      episodes[i].cost += runs[i].Step(Flatten(actions[k]));
    }
  }
  return episodes;
}

// A clone for each episode, so that none depends on those before it.
absl::StatusOr<std::vector<Episode>> PlayClones(const Plant& plant, plants::Session& session,
                                                const std::vector<Vector>& starts, int steps) {
  std::vector<Episode> episodes;
  for (const Vector& start : starts) {
    WARY_ASSIGN_OR_RETURN(const auto clone, session.Clone());
    WARY_RETURN_IF_ERROR(clone->SetMode(Mode::kFrozen));
    const auto step = [&](const Runs& runs) -> Actions {
      WARY_RETURN_IF_ERROR(clone->Step(runs[0]->Observe()));
      return std::vector{ToVector(clone->answer().action)};
    };
    WARY_ASSIGN_OR_RETURN(auto played,
                          PlayInLockstep(plant, {start}, episodes.size(), steps, step));
    episodes.push_back(std::move(played[0]));
  }
  return episodes;
}

}  // namespace

std::vector<Vector> TestStarts(const Plant& plant, int count) {
  PlantRandom random(kTestSeed);
  std::vector<Vector> starts(count);
  for (Vector& start : starts) start = plant.start(random);
  return starts;
}

absl::StatusOr<std::vector<Episode>> RollOut(Plant plant, const ControlLaw& policy,
                                             const std::vector<Vector>& starts, int steps) {
  return PlayInLockstep(std::move(plant), starts, 0, steps, [&](const Runs& runs) {
    std::vector<Vector> readings;
    for (const Simulation* run : runs) readings.push_back(run->reading());
    return policy(readings);
  });
}

absl::StatusOr<std::vector<Episode>> RollOut(const Plant& plant, plants::Session& session,
                                             const std::vector<Vector>& starts, int steps) {
  WARY_ASSIGN_OR_RETURN(const Report report, session.MakeReport());
  if (HasMemory(report.model_kind) || report.policy_kind == PolicyKind::kPath)
    return PlayClones(plant, session, starts, steps);
  const auto evaluate = [&](std::vector<Vector> points) -> Actions {
    WARY_ASSIGN_OR_RETURN(const std::vector<Answer> answers, session.Evaluate(points, {}));
    for (std::size_t i = 0; i < points.size(); ++i) points[i] = ToVector(answers[i].action);
    return points;
  };
  return RollOut(plant, evaluate, starts, steps);
}

double MeanCost(const std::vector<Episode>& episodes) {
  double total = 0;
  for (const Episode& episode : episodes) total += episode.cost;
  return total / static_cast<double>(episodes.size());
}

}  // namespace wary
