// Train and Watch on a real server: what they promise to sessions, storage and each other.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::ElementsAre;

class LogsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(server_.Start(), IsOk());
    ASSERT_THAT(server_.Connect().CreateSession("s", TestConfig()), IsOk());
  }

  // Three requests of 100 rows. `edit` sees each, with its number, before it is sent.
  absl::StatusOr<v1::TrainResponse> Train(
      const std::function<absl::Status(int, v1::TrainRequest&)>& edit = nullptr) {
    TestPlant plant("s");
    std::mt19937_64 random(1);
    int requests = 0;
    return server_.Connect().Train("s", [&](v1::TrainRequest& request) {
      for (int i = 0; i < 100; ++i) {
        v1::TrainRequest::Row& row = *request.add_rows();
        *row.mutable_state() = plant.request().state();
        row.add_action(std::uniform_real_distribution(-kTestLimit, kTestLimit)(random));
        plant.Apply(row.action());
      }
      request.set_commit(++requests == 3);
      return edit ? edit(requests, request) : absl::OkStatus();
    });
  }

  std::string Snapshot() { return server_.Connect().ExportSession("s").value(); }

  ServerProcess server_{{"--max_streams=3"}};
};

TEST_F(LogsTest, TrainingIsOnDiskWhenItIsAcknowledged) {
  const auto result = Train();
  ASSERT_THAT(result, IsOk());
  EXPECT_EQ(result->rows(), 300);
  EXPECT_EQ(result->steps(), 299);
  server_.Stop(SIGKILL);
  ASSERT_THAT(server_.Start(), IsOk());
  const v1::Session session = server_.Connect().GetSession("s").value();
  EXPECT_EQ(session.SerializeAsString(), result->session().SerializeAsString());
  EXPECT_NEAR(session.report().model().action_matrix(0), 0.4, 0.02);
}

TEST_F(LogsTest, ALogThatFailsOrIsAbandonedChangesNothing) {
  const std::string before = Snapshot();
  EXPECT_THAT(Train([](int number, v1::TrainRequest& request) {
                if (number == 3) request.mutable_rows(49)->set_state(1, NAN);
                return absl::OkStatus();
              }),
              Fails(Code::kInvalidArgument, "row 250: state[1] (x2) is nan"));
  EXPECT_THAT(Train([](int number, v1::TrainRequest&) {
                return number == 3 ? absl::DataLossError("unreadable") : absl::OkStatus();
              }),
              Fails(Code::kDataLoss, "unreadable"));
  EXPECT_THAT(Train([](int, v1::TrainRequest& request) {
                for (auto& row : *request.mutable_rows()) row.set_episode_start(true);
                return absl::OkStatus();
              }),
              Fails(Code::kInvalidArgument, "no step"));
  EXPECT_EQ(Snapshot(), before);
}

TEST_F(LogsTest, ALiveLoopCarriesOnFromItsOwnSequenceSetpointAndCommand) {
  const Client client = server_.Connect();
  TestPlant plant("s");
  plant.Run(client, 10);
  plant.request().add_setpoint(0.5);
  plant.request().add_setpoint(0.5);
  const v1::StepResponse last = client.Step(plant.request()).value();
  const v1::Session trained = Train([](int, v1::TrainRequest& request) {
                                request.mutable_rows(99)->set_action(0, -kTestLimit);
                                return absl::OkStatus();
                              })->session();
  EXPECT_EQ(trained.sequence(), 11);
  EXPECT_EQ(trained.config().mode(), v1::MODE_CONTROL);
  EXPECT_NEAR(trained.report().steady_state(0), 0.5, 0.02);
  EXPECT_EQ(client.Step(plant.request())->SerializeAsString(), last.SerializeAsString());

  // Were this state taken to follow from the log or the last step, it would be an outlier.
  plant.Apply(last.action());
  plant.request().set_state(0, -30);
  const v1::StepResponse next = client.Step(plant.request()).value();
  EXPECT_EQ(next.data_fault(), v1::DATA_FAULT_NONE);
  EXPECT_LE(std::abs(next.action(0) - last.action(0)), kTestRate);
}

TEST_F(LogsTest, StepsGoOnDuringTrainingAndAreNeverLostToIt) {
  const Client client = server_.Connect();
  ASSERT_THAT(client.CreateSession("other", TestConfig()), IsOk());
  const auto stepping = [&](TestPlant& plant) {
    return Train([&](int number, v1::TrainRequest&) {
      if (number == 3) plant.Run(client, 5);
      return absl::OkStatus();
    });
  };
  TestPlant own("s");
  EXPECT_THAT(stepping(own), Fails(Code::kAborted, "train a clone"));
  EXPECT_EQ(client.GetSession("s")->report().steps(), 5);
  TestPlant other("other");
  EXPECT_THAT(stepping(other), IsOk());
}

TEST_F(LogsTest, AFrozenOrDeletedSessionIsNotTrained) {
  const Client client = server_.Connect();
  EXPECT_THAT(Train([&](int number, v1::TrainRequest&) {
                return number == 3 ? client.DeleteSession("s") : absl::OkStatus();
              }),
              Fails(Code::kAborted, "deleted"));
  EXPECT_THAT(Train(), Fails(Code::kNotFound, "s"));
  v1::SessionConfig frozen = TestConfig();
  frozen.set_mode(v1::MODE_FROZEN);
  ASSERT_THAT(client.CreateSession("s", frozen), IsOk());
  EXPECT_THAT(Train(), Fails(Code::kFailedPrecondition, "frozen"));
}

TEST_F(LogsTest, AWatcherSeesStepsUpdatesAndTheEnd) {
  const Client client = server_.Connect();
  TestPlant plant("s");
  std::string sent;
  std::string seen;
  std::vector<v1::Mode> modes;
  const absl::Status ending = client.Watch("s", [&](const v1::WatchResponse& response) {
    for (const auto& step : response.steps()) {
      seen += step.response().SerializeAsString();
      EXPECT_THAT(step.request().setpoint(), ElementsAre(0, 0));
    }
    if (!response.has_session()) return true;
    modes.push_back(response.session().config().mode());
    sent += plant.Run(client, 20);
    v1::UpdateSessionRequest update;
    update.set_session_id("s");
    update.set_mode(v1::MODE_FROZEN);
    return modes.size() == 1 ? client.UpdateSession(update).ok() : client.DeleteSession("s").ok();
  });
  EXPECT_THAT(ending, Fails(Code::kNotFound, "deleted"));
  EXPECT_THAT(modes, ElementsAre(v1::MODE_CONTROL, v1::MODE_FROZEN));
  EXPECT_EQ(seen, sent);
}

TEST_F(LogsTest, AWatcherThatStopsReadingChangesNoReply) {
  const Client client = server_.Connect();
  ASSERT_THAT(client.CloneSession("s", "twin"), IsOk());
  const auto stream = client.OpenStream();
  std::string watched;
  EXPECT_THAT(server_.Connect().Watch("s",
                                      [&](const v1::WatchResponse&) {
                                        watched = TestPlant("s").Run(*stream, 5000);
                                        return false;
                                      }),
              IsOk());
  EXPECT_TRUE(watched == TestPlant("twin").Run(*stream, 5000));
}

TEST_F(LogsTest, WatchersCountAsStreamsAndDoNotHoldUpShutdown) {
  const Client client = server_.Connect();
  std::function<absl::Status(int)> nest = [&](int depth) {
    return client.Watch("s", [&](const v1::WatchResponse& response) {
      if (!response.has_session()) return true;
      if (depth > 1) return !nest(depth - 1).ok();
      EXPECT_THAT(Train(), Fails(Code::kResourceExhausted, "--max_streams"));
      EXPECT_THAT(client.ExportPolicy("s"), Fails(Code::kResourceExhausted, "--max_streams"));
      EXPECT_EQ(server_.Stop(), 0);
      return true;
    });
  };
  EXPECT_EQ(nest(3).code(), Code::kUnavailable);
}

}  // namespace
}  // namespace wary
