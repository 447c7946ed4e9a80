// The plants that are judged by a whole run from nothing, each with its figures.
// docs/benchmarks.md says what the figures mean. In a test:
//
//   const Scores scores = JudgeInProcess(NamedRig("hotend"), seed);
//   EXPECT_LE(scores.at("overshoot"), 1.5);

#ifndef WARY_TESTS_BENCHMARKS_RIGS_H_
#define WARY_TESTS_BENCHMARKS_RIGS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "client/plants/plant.h"
#include "client/plants/process_loops.h"
#include "tests/benchmarks/recording.h"

namespace wary::bench {

using Scores = std::map<std::string, double>;

struct Rig {
  Plant plant;
  std::function<Scores(const Recording&)> score;
};

// Of any plant that MakePlant() knows. Every rig scores "error" and "first error", the mean
// absolute error over the second half of the run and the first, and "travel".
Rig NamedRig(std::string_view name, std::uint64_t seed = 1);
// Also scores "cost / LQG's", "peak" and "travel at rest".
Rig LoopRig(const plants::ProcessLoop& loop);

// The rig's scores for a session's run, with "alarms" and "nominal", the shares of the second
// half's steps. Where there is a baseline, each score X also has "X / PID's", on the same noise.
// Where there is an InformedControl(), there is "error / informed control's".
Scores Judge(const Rig& rig, std::uint64_t seed, const Recording& recording);
// The same for a new Controller with the plant's config and this seed.
Scores JudgeInProcess(const Rig& rig, std::uint64_t seed);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_RIGS_H_
