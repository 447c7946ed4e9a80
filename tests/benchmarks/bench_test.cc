#include "tests/benchmarks/bench.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "tests/benchmarks/paired.h"

namespace wary::bench {
namespace {

TEST(BenchTest, ADivergedRunCountsAndAnAimDoesNot) {
  std::ostringstream out;
  Bench bench({.first_seed = 11, .jobs = 3}, out);
  bench.Measure(
      "plant", 10,
      {{"cost", {MedianAtMost(16), ShareAtMost(0.9, 20), AllAtMost(20), Aim(MedianAtMost(15))}}},
      [](std::uint64_t seed) { return std::vector{seed == 20 ? std::nan("") : 1.0 * seed}; });
  EXPECT_EQ(out.str(),
            "| plant | cost | 10 | 15.5 | inf (20) | median ≤ 16: pass; "
            "90% of seeds ≤ 20: pass (9 of 10); all ≤ 20: **miss** (9 of 10); "
            "aim: median ≤ 15: **miss** |\n");
  EXPECT_EQ(bench.missed_targets(), 1);
}

TEST(BenchTest, TheWorstSeedIsTheFarthestFromTheIdealOnEitherSide) {
  std::ostringstream out;
  Bench({}, out).Print("plant", {"coverage", {{"95 ± 1", 1, 1}}, 95},
                       {{1, 95.9}, {2, 93}, {3, 95}});
  EXPECT_THAT(out.str(), ::testing::HasSubstr("| 95 | 93 (2) | 95 ± 1: **miss** (2 of 3)"));
}

TEST(BenchTest, AComparisonJudgesRatiosAndOmitsPercentilesThatItCannotResolve) {
  std::ostringstream out;
  Bench bench({}, out);
  bench.Compare("step", "echo", {{1, 2, 3, 4, 990}, {2}},
                {{Statistic::kP50, 1.5}, {Statistic::kMean, 1.5}, {Statistic::kP50, 1, true}});
  EXPECT_EQ(out.str(),
            "| step | echo | 200 / 2 = 100 | 3 / 2 = 1.5 |  |  | p50 ≤ 1.5: pass; "
            "mean ≤ 1.5: **miss**; aim: p50 ≤ 1: **miss** |\n");
  EXPECT_EQ(bench.missed_targets(), 1);
}

TEST(BenchTest, APairedChangeIsRelativeToTheExcessAndCountsAFailureAsTheCap) {
  const Change change = PairedChange({2, 3}, {3, kFailed}, /*origin=*/1, /*cap=*/17);
  EXPECT_DOUBLE_EQ(change.mean, std::log(4));  // Twice and eight times the excess.
  EXPECT_DOUBLE_EQ(change.standard_error, std::log(2));
}

}  // namespace
}  // namespace wary::bench
