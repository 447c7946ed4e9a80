// StepBatch against the real server. Unary Step is the oracle.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

class Batch : public ::testing::Test {
 protected:
  Client Start() {
    EXPECT_THAT(server_.Start(), IsOk());
    return server_.Connect();
  }

  TestPlant Create(const std::string& id, int seed = 1, int states = 2, bool ranges = false) {
    EXPECT_THAT(client_.CreateSession(id, TestConfig(ranges, states)), IsOk());
    return TestPlant(id, seed, states);
  }

  // Adds the plant's next steps, under an action of zero.
  void Add(TestPlant& plant, int steps = 1) {
    for (int i = 0; i < steps; ++i, plant.Apply(std::vector{0.0})) {
      *request_.add_steps() = plant.request();
    }
  }

  absl::Status Send() { return client_.StepBatch(request_, response_); }
  std::uint64_t Sequence(const std::string& id) { return client_.GetSession(id)->sequence(); }

  ServerProcess server_{{"--max_streams=2"}};
  Client client_ = Start();
  v1::StepBatchRequest request_;
  v1::StepBatchResponse response_;
};

TEST_F(Batch, AnswersAsSingleStepsDoAndIsStored) {
  constexpr int kPlants = 7;
  constexpr int kSteps = 80;
  std::vector<TestPlant> plants;
  plants.reserve(kPlants);
  for (int i = 0; i < kPlants; ++i) plants.push_back(Create(absl::StrCat(i), i, 1 + i % 3, i == 0));
  std::vector<std::string> replies(kPlants);
  for (int step = 0; step < kSteps; ++step) {
    request_.Clear();
    for (TestPlant& plant : plants) *request_.add_steps() = plant.request();
    ASSERT_THAT(Send(), IsOk());
    ASSERT_EQ(response_.results_size(), kPlants);
    for (int i = 0; i < kPlants; ++i) {
      ASSERT_THAT(RefusalIn(response_.results(i)), IsOk());
      replies[i] += response_.results(i).SerializeAsString();
      plants[i].Apply(response_.results(i).action());
    }
  }
  ASSERT_EQ(server_.Stop(), 0);
  client_ = Start();
  for (int i = 0; i < kPlants; ++i) {
    TestPlant twin = Create(absl::StrCat("twin", i), i, 1 + i % 3, i == 0);
    EXPECT_EQ(twin.Run(client_, kSteps), replies[i]) << i;
    EXPECT_EQ(twin.Run(client_, 1), plants[i].Run(client_, 1)) << i;
  }
}

TEST_F(Batch, EachStepIsRefusedOnItsOwnAndInOrder) {
  TestPlant plant = Create("a");
  const v1::StepRequest first = plant.request();
  const auto add = [&]() -> v1::StepRequest& { return *request_.add_steps() = first; };
  add().set_state(1, NAN);
  add().set_session_id("absent");
  add().clear_session_id();
  add();
  add();
  add().set_state(0, 2);
  add().set_sequence(2);
  ASSERT_THAT(Send(), IsOk());
  ASSERT_EQ(response_.results_size(), 7);
  const auto refusal = [&](int i) { return RefusalIn(response_.results(i)); };
  EXPECT_THAT(refusal(0), Fails(Code::kInvalidArgument, "state[1] (x2) is nan"));
  EXPECT_THAT(refusal(1), Fails(Code::kNotFound, "absent"));
  EXPECT_THAT(refusal(2), Fails(Code::kInvalidArgument, "session_id"));
  EXPECT_THAT(refusal(3), IsOk());
  EXPECT_EQ(response_.results(4).SerializeAsString(), response_.results(3).SerializeAsString());
  EXPECT_THAT(refusal(5), Fails(Code::kFailedPrecondition, "different request"));
  EXPECT_THAT(refusal(6), IsOk());
  EXPECT_EQ(client_.GetSession("a")->report().steps(), 2);
}

TEST_F(Batch, OnePastALimitIsRefusedWhole) {
  EXPECT_THAT(Send(), IsOk());
  EXPECT_EQ(response_.results_size(), 0);
  TestPlant plant = Create("a");
  Add(plant, 1025);
  EXPECT_THAT(Send(), Fails(Code::kInvalidArgument, "at most 1024"));
  request_.mutable_steps()->RemoveLast();
  for (int i = 0; i < 65; ++i) request_.mutable_steps(i)->set_full_covariances(true);
  EXPECT_THAT(Send(), Fails(Code::kInvalidArgument, "at most 64"));
  EXPECT_EQ(Sequence("a"), 0);
  request_.mutable_steps(0)->set_full_covariances(false);
  ASSERT_THAT(Send(), IsOk());
  EXPECT_EQ(response_.results(1).noise_covariance_size(), 4);
  EXPECT_EQ(Sequence("a"), 1024);
}

TEST_F(Batch, CountsAsAStreamAndTakesNoOwnership) {
  TestPlant plant = Create("a");
  const auto stream = client_.OpenStream();
  plant.Run(*stream, 1);
  Add(plant);
  ASSERT_THAT(Send(), IsOk());
  plant.Run(*stream, 1);
  const auto second = client_.OpenStream();
  Create("b").Run(*second, 1);
  EXPECT_THAT(Send(), Fails(Code::kResourceExhausted, "--max_streams"));
}

TEST_F(Batch, AHeavyOneHoldsUpNeitherOtherStepsNorAShutdown) {
  TestPlant heavy = Create("heavy", 1, 64);
  TestPlant light = Create("light");
  Add(heavy, 1024);
  auto sent = std::async(std::launch::async, [&] { return Send(); });
  const auto progress = [&] { return client_.ListSessions()->front().sequence(); };
  ASSERT_THAT(client_.Watch("heavy",
                            [](const auto& seen) {
                              return seen.session().sequence() == 0 && seen.steps().empty();
                            }),
              IsOk());
  light.Run(client_, 20);
  EXPECT_EQ(server_.Stop(), 0);
  sent.wait();
  client_ = Start();
  EXPECT_LT(progress(), 1024);
}

}  // namespace
}  // namespace wary
