// Single process loops, of which only a noisy, quantised output is read. They share one config and
// one scenario, so their figures can be pooled.

#ifndef WARY_CLIENT_PLANTS_PROCESS_LOOPS_H_
#define WARY_CLIENT_PLANTS_PROCESS_LOOPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/plants/pid.h"
#include "client/plants/plant.h"
#include "client/plants/transfer.h"

namespace wary::plants {

inline constexpr std::array kLoopRates = {10, 40, 150};
// A run is two rounds of four phases: setpoint up, load on, setpoint down and load off.
inline constexpr int kLoopPhases = 8;
inline constexpr int kSpansPerPhase = 5;

struct ProcessLoop {
  std::string name;
  Channel channel;
  double steady_action = 1;  // That holds the output at 1.
  int rate = 0;              // Steps per span, the process's dominant time.
  PidTuning pi;              // From the true model.
  double hum = 0;            // The amplitude of a sine on the sensor,
  double hum_frequency = 0;  // in radians per step.
};

// Eight kinds of process, each named "loop-KIND-RATE".
std::vector<ProcessLoop> TextbookLoops(int rate);

// From Åström and Hägglund's test batch, with a random rate, gain and sign. The name describes it.
ProcessLoop DrawLoop(std::uint64_t seed);

// The loop of this name: a textbook one at a rate from 5 to 500, "random-loop", Landau's
// "transmission-unloaded" and "transmission-loaded", or "rohrs".
std::optional<ProcessLoop> FindLoop(std::string_view name, std::uint64_t seed);

// The load adds to the action.
Plant LoopPlant(const ProcessLoop& loop);

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_PROCESS_LOOPS_H_
