// The store of steps, and their robust weight.

#include <cmath>
#include <vector>

#include "core/evidence/robust_weight.h"
#include "core/evidence/step_store.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

std::vector<double> StoredStates(StepStore& store) {
  std::vector<double> states;
  WorkspaceMemory(0).Lend([&](Workspace work) {
    const Batch points = work.Take(2);
    Batch changes = work.Take(1);
    std::int64_t entry = store.begin();
    const Index count = store.Get(entry, points, changes);
    EXPECT_EQ(entry, store.end());
    EXPECT_EQ(points.col(1), -points.col(0));
    EXPECT_TRUE(changes.topRows(count).isOnes(0));
    EXPECT_TRUE(changes.bottomRows(kBatchSteps - count).isZero(0));
    states.assign(points.data(), points.data() + count);
  });
  return states;
}

TEST(StepStore, KeepsTheLatestStepsAcrossGaps) {
  StepStore store(1, 1, 10);
  const auto add = [&](std::initializer_list<double> states) {
    for (const double x : states) store.Add(Vector{{x, -x}}, Vector{{x + 1}});
  };
  add({1, 2, 3, 10, 11});
  EXPECT_EQ(StoredStates(store), (std::vector<double>{1, 2, 3, 10, 11}));
  EXPECT_FALSE(store.overflowed());
  add({12, 13, 20, 21});
  EXPECT_EQ(StoredStates(store), (std::vector<double>{3, 10, 11, 12, 13, 20, 21}));
  EXPECT_TRUE(store.overflowed());
  store.Keep(3);
  EXPECT_EQ(StoredStates(store), (std::vector<double>{13, 20, 21}));
  EXPECT_FALSE(store.overflowed());
}

TEST(RobustWeight, LeavesNoiseAloneAndLetsAGrosserErrorPullLess) {
  const Eigen::Array4d errors = {0, 5, 10, 1000};  // In deviations.
  const Eigen::Array4d pulls = errors * RobustWeight(errors.square());
  const Eigen::Array4d cut = errors * RobustCut(errors.square());
  EXPECT_TRUE((pulls == errors && cut == errors).head(2).all());
  EXPECT_LT(pulls(2), pulls(1));
  EXPECT_LT(pulls(3), 1e-3);
  EXPECT_NEAR(cut(3), std::sqrt(kOutlierCharge), 1e-12);
}

}  // namespace
}  // namespace wary
