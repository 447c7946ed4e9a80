// What the parts of the speed suite share. docs/performance.md gives the method.

#ifndef WARY_TESTS_BENCHMARKS_TIMING_H_
#define WARY_TESTS_BENCHMARKS_TIMING_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "client/plants/plant.h"
#include "tests/benchmarks/bench.h"
#include "tests/support/server_process.h"

namespace wary::bench {

// By this step a 4×2 session has filled its store of steps, and refits at its lowest rate.
inline constexpr int kMatureSteps = 5000;
// A single loop that only a session with memory can control.
inline constexpr const char* kMemoryPlant = "loop-balanced-40";

template <typename Work>
double Microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// A plant that MakePlant() knows, or "three-pendulums", which has six states.
Plant TimedPlant(const Bench& bench, const std::string& name);

// The requests of a closed loop from its first step, without a session id. A session of the
// plant's config answers them as the recorded one did, so they replay with no plant to simulate.
std::vector<v1::StepRequest> RecordSteps(const Plant& plant, int steps);

// A running wary-server, and an echo whose replies are as large as the plant's.
struct Servers {
  explicit Servers(const Plant& plant);

  // Creates a session that has taken these steps.
  std::string Create(const Plant& plant, std::span<const v1::StepRequest> steps = {}) const;

  ServerProcess server_process;
  ServerProcess echo_process;
  Client server;
  Client echo;
};

// The lines of numbers that python_baselines.py prints. If it cannot run, there are none, and the
// table says so.
std::vector<std::vector<double>> RunPython(Bench& bench, const std::string& subject,
                                           const std::vector<std::string>& arguments);
// The same, with a file for each matrix as the measurement's arguments.
std::vector<std::vector<double>> RunPythonOn(Bench& bench, const std::string& subject,
                                             const std::string& measurement,
                                             const std::vector<Matrix>& matrices);

// The parts, in the table's order.
void TimeLibrary(Bench& bench);
void TimeRiccati(Bench& bench);
void TimeLookahead(Bench& bench);
void TimeRoundTrips(Bench& bench);
void TimePython(Bench& bench);
void TimeFleets(Bench& bench);
void TimeOtherCalls(Bench& bench);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_TIMING_H_
