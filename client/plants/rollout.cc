#include "client/plants/rollout.h"

#include <cstdint>
#include <limits>

#include "client/plants/simulation.h"

namespace wary {
namespace {

constexpr std::uint64_t kTestSeed = 0x74657374'00000000;  // Far from any seed of a learning run.

}  // namespace

std::vector<Vector> TestStarts(const Plant& plant, int count) {
  PlantRandom random(kTestSeed);
  std::vector<Vector> starts(count);
  for (Vector& start : starts) start = plant.start(random);
  return starts;
}

absl::StatusOr<std::vector<Episode>> RollOut(Plant plant, const ControlLaw& policy,
                                             const std::vector<Vector>& starts, int steps) {
  plant.episode_steps = 0;
  const StageCost stage_cost(plant.config);
  const Vector idle = Vector::Zero(std::ssize(plant.config.actions));
  std::vector<Episode> episodes(starts.size());
  std::vector<Simulation> runs;
  for (const Vector& start : starts) runs.emplace_back(plant, kTestSeed + runs.size()).Reset(start);

  for (int step = 0; step < steps; ++step) {
    std::vector<std::size_t> live;
    std::vector<Vector> states;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].diverged()) {
        episodes[i].cost = std::numeric_limits<double>::infinity();
      } else if (runs[i].Observe().terminal) {
        episodes[i].cost += stage_cost(runs[i].state(), idle, runs[i].setpoint());
      } else {
        live.push_back(i);
        states.push_back(runs[i].state());
      }
    }
    if (live.empty()) continue;
    const absl::StatusOr<std::vector<Vector>> actions = policy(states);
    if (!actions.ok()) return actions.status();
    for (std::size_t k = 0; k < live.size(); ++k) {
      episodes[live[k]].states.push_back(states[k]);
      episodes[live[k]].cost += runs[live[k]].Step(Flatten((*actions)[k]));
    }
  }
  return episodes;
}

double MeanCost(const std::vector<Episode>& episodes) {
  double total = 0;
  for (const Episode& episode : episodes) total += episode.cost;
  return total / static_cast<double>(episodes.size());
}

}  // namespace wary
