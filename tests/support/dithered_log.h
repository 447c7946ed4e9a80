// Logs of a simulated plant under another controller, for tests and benchmarks of `wary train`.

#ifndef WARY_TESTS_SUPPORT_DITHERED_LOG_H_
#define WARY_TESTS_SUPPORT_DITHERED_LOG_H_

#include <algorithm>
#include <fstream>
#include <random>
#include <string>

#include "absl/strings/str_format.h"
#include "client/plants/simulation.h"

namespace wary {

// The actions are gain × state, plus Gaussian dither of this many scales.
inline void WriteDitheredLog(const std::string& path, const Plant& plant, const Matrix& gain,
                             std::int64_t rows, std::uint64_t seed, double dither = 1) {
  const Config config = Resolve(plant.config).value();
  std::ofstream file(path);
  file << "time,episode";
  for (const Signal& state : config.states) file << ',' << state.name;
  for (const Signal& action : config.actions) file << ',' << action.name;
  Simulation simulation(plant, seed);
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  for (std::int64_t row = 0, episode = 0; row < rows; ++row) {
    episode += simulation.Observe().episode_start ? 1 : 0;
    std::vector<double> action = Flatten(gain * simulation.state());
    std::string line = absl::StrFormat("\n%.2f,%d", 0.05 * static_cast<double>(row), episode);
    for (const double value : simulation.state()) absl::StrAppendFormat(&line, ",%.9g", value);
    for (std::size_t j = 0; j < action.size(); ++j) {
      const Signal& signal = config.actions[j];
      action[j] = std::clamp(action[j] + dither * *signal.scale * normal(random),
                             signal.min.value_or(-HUGE_VAL), signal.max.value_or(HUGE_VAL));
      absl::StrAppendFormat(&line, ",%.9g", action[j]);
    }
    file << line;
    simulation.Step(action);
  }
  file << '\n';
}

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_DITHERED_LOG_H_
