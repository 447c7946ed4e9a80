// Sessions and their clients through restarts, crashes and storage faults.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include <cmath>
#include <fstream>

#include "client/control_loop.h"
#include "proto/convert.h"
#include "proto/files.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Durability : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_THAT(server_.Start(), IsOk()); }

  Client client() const { return server_.Connect(); }
  std::string database() const { return server_.data_dir() + "/sessions.db"; }
  std::string DatabaseBytes() const { return ReadFile(database(), kMaxSnapshotBytes).value(); }

  TestPlant Create(const std::string& id, bool ranges = false) {
    EXPECT_THAT(client().CreateSession(id, TestConfig(ranges)), IsOk());
    return TestPlant(id);
  }
  void Restart(int signal) {
    ASSERT_EQ(server_.Stop(signal), signal == SIGTERM ? 0 : 128 + signal) << server_.Log();
    ASSERT_THAT(server_.Start(), IsOk());
  }
  void StopAndEdit(const char* sql) {
    ASSERT_EQ(server_.Stop(), 0);
    sqlite3* opened = nullptr;
    sqlite3_open(database().c_str(), &opened);
    EXPECT_EQ(sqlite3_exec(opened, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(opened);
  }
  // No file of the server's may be written beyond this offset.
  void LimitFileSize(rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server_.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  }
  ControlLoop Attach(const std::string& id, LoopOptions options = {.deadline = absl::Seconds(60)}) {
    return ControlLoop::Attach(client(), id, std::move(options)).value();
  }

  ServerProcess server_;
};

TEST_F(Durability, ASessionContinuesBitForBitAfterSigterm) {
  for (const bool ranges : {false, true}) {
    TestPlant plant = Create(ranges ? "rbf" : "linear", ranges);
    TestPlant twin = Create(ranges ? "rbf twin" : "linear twin", ranges);
    const Client before = client();
    twin.Run(before, 80);
    const std::string expected = twin.Run(before, 80);

    const auto open_stream = before.OpenStream();
    plant.Run(*open_stream, 79);
    const v1::StepRequest last = plant.request();
    const std::string last_reply = plant.Run(*open_stream, 1);
    Restart(SIGTERM);
    EXPECT_THAT(open_stream->Step(plant.request()), Not(IsOk()));
    const Client after = client();
    EXPECT_TRUE(after.Step(last).value().SerializeAsString() == last_reply);
    EXPECT_TRUE(plant.Run(after, 80) == expected) << ranges;
  }
}

TEST_F(Durability, WhatWasAcknowledgedSurvivesSigkill) {
  TestPlant plant = Create("kept");
  Create("deleted");
  const Client before = client();
  plant.Run(before, 30);
  v1::UpdateSessionRequest update;
  update.set_session_id("kept");
  update.set_mode(v1::MODE_FROZEN);
  ASSERT_THAT(before.UpdateSession(update), IsOk());
  ASSERT_THAT(before.DeleteSession("deleted"), IsOk());
  const std::string snapshot = before.ExportSession("kept").value();
  Create("new");
  Restart(SIGKILL);
  EXPECT_TRUE(client().ExportSession("kept").value() == snapshot);
  EXPECT_THAT(client().GetSession("new"), IsOk());
  EXPECT_THAT(client().GetSession("deleted"), Fails(Code::kNotFound, "deleted"));
}

TEST_F(Durability, ControlContinuesWhileTheDiskIsFull) {
  TestPlant plant = Create("oven");
  const Client live = client();
  plant.Run(live, 20);
  LimitFileSize(4096);
  plant.Run(live, 20);
  EXPECT_TRUE(Eventually([&] { return !live.CheckHealth().ok(); }));
  EXPECT_THAT(live.CreateSession("more", TestConfig()),
              Fails(Code::kUnavailable, "storage failed"));
  EXPECT_THAT(live.DeleteSession("oven"), Fails(Code::kUnavailable, "storage failed"));
  plant.Run(live, 20);

  LimitFileSize(RLIM_INFINITY);
  EXPECT_TRUE(Eventually([&] { return live.CheckHealth().ok(); }));
  const std::string snapshot = live.ExportSession("oven").value();
  Restart(SIGKILL);
  EXPECT_TRUE(client().ExportSession("oven").value() == snapshot);
  EXPECT_THAT(client().GetSession("more"), Fails(Code::kNotFound, "more"));
  EXPECT_THAT(server_.Log(), HasSubstr("event=storage_failed"));
}

TEST_F(Durability, StoppingWithUnsavedStepsIsAFailure) {
  TestPlant plant = Create("oven");
  LimitFileSize(4096);
  const Client live = client();
  plant.Run(live, 5);
  EXPECT_EQ(server_.Stop(), 1);
  ASSERT_THAT(server_.Start(), IsOk());
  EXPECT_EQ(client().GetSession("oven").value().sequence(), 0);
}

TEST_F(Durability, ADamagedOrNewerSnapshotHarmsNoOtherSessionAndIsLeftAlone) {
  for (const char* id : {"damaged", "newer", "sound"}) Create(id);
  StopAndEdit(R"(
    UPDATE records SET data = substr(data, 1, 500) WHERE session = CAST('damaged' AS BLOB);
    UPDATE records SET data = X'574152590300000000000000' WHERE session = CAST('newer' AS BLOB))");
  const std::string before = DatabaseBytes();
  ASSERT_THAT(server_.Start(), IsOk());
  EXPECT_THAT(client().Step(TestPlant("damaged").request()), Fails(Code::kDataLoss, "checksum"));
  EXPECT_THAT(client().GetSession("newer"), Fails(Code::kFailedPrecondition, "upgrade the server"));
  EXPECT_THAT(client().CreateSession("damaged", TestConfig()),
              Fails(Code::kAlreadyExists, "damaged"));
  EXPECT_THAT(client().GetSession("sound"), IsOk());
  EXPECT_EQ(client().ListSessions().value().size(), 3);
  EXPECT_THAT(client().CheckHealth(), IsOk());
  Restart(SIGTERM);
  EXPECT_TRUE(DatabaseBytes() == before);
  EXPECT_THAT(client().DeleteSession("damaged"), IsOk());
}

TEST_F(Durability, ADamagedPageCostsOnlyItsOwnSessionWhichCanBeDeleted) {
  for (const char* id : {"sound", "unlucky"}) Create(id, /*ranges=*/true);
  ASSERT_EQ(server_.Stop(), 0);
  const std::size_t middle_of_last = DatabaseBytes().size() / 4096 * 3 / 4 * 4096;
  std::fstream(database()).seekp(static_cast<std::streamoff>(middle_of_last))
      << std::string(4096, '\xA5');
  ASSERT_THAT(server_.Start(), IsOk());
  EXPECT_THAT(client().GetSession("unlucky"), Fails(Code::kDataLoss, "damaged page"));
  EXPECT_THAT(client().DeleteSession("unlucky"), IsOk());
  EXPECT_THAT(client().CheckHealth(), IsOk());
  EXPECT_THAT(client().Step(TestPlant("sound").request()), IsOk());
  Create("unlucky");
  Restart(SIGKILL);
  EXPECT_EQ(client().GetSession("unlucky").value().config().approximator(),
            v1::APPROXIMATOR_LINEAR);
  EXPECT_THAT(server_.Log(), HasSubstr("event=session_lost session=\"unlucky\""));
}

TEST_F(Durability, ANewerForeignOrDamagedDatabaseIsRefusedUntouched) {
  const auto expect_refusal = [&](const char* words) {
    const std::string before = DatabaseBytes();
    EXPECT_THAT(server_.Start(), Fails(Code::kUnavailable, words));
    EXPECT_TRUE(DatabaseBytes() == before) << words;
  };
  StopAndEdit("PRAGMA user_version = 2");
  expect_refusal("has format 2");
  std::fstream(database()).seekp(63).put(0);  // user_version's last byte.
  expect_refusal("another program's database");
  std::ofstream(database()) << std::string(5000, 'x');
  expect_refusal("not a database");
}

TEST_F(Durability, ASecondServerIsRefusedTheDirectoryAndThePort) {
  TestPlant plant = Create("oven");
  EXPECT_THAT(ServerProcess({"--data_dir=" + server_.data_dir()}).Start(),
              Fails(Code::kUnavailable, "in use by another server"));
  EXPECT_THAT(ServerProcess({"--listen=" + server_.address()}).Start(),
              Fails(Code::kUnavailable, "port is already in use"));
  EXPECT_THAT(client().Step(plant.request()), IsOk());
}

TEST_F(Durability, ALoopCarriesOnAfterACrashWithItsSetpointAndRateLimit) {
  TestPlant plant = Create("oven");
  LimitFileSize(4096);  // So the crash loses every step, and the setpoint with them.
  ControlLoop loop = Attach("oven");
  const std::vector<double> setpoint = {2.4, 2.4};
  plant.Apply(loop.Step({.state = plant.state(), .setpoint = setpoint}).action);
  for (int i = 0; i < 100; ++i) plant.Apply(loop.Step({.state = plant.state()}).action);
  const double last = loop.Step({.state = plant.state()}).action[0];
  ASSERT_GT(last, 2 * kTestRate);

  Restart(SIGKILL);
  const Command& command = loop.Step({.state = plant.state()});
  EXPECT_THAT(command.status, IsOk());
  EXPECT_NEAR(command.action[0], last, kTestRate + 1e-12);
  EXPECT_EQ(client().GetSession("oven").value().config().states(0).target(), 2.4);
}

TEST_F(Durability, ALoopLosesNothingToARestart) {
  const auto run = [&](const std::string& id, bool restart) {
    TestPlant plant = Create(id);
    ControlLoop loop = Attach(id);
    const std::vector<double> setpoint = {1, 1};
    plant.Apply(loop.Step({.state = plant.state(), .setpoint = setpoint}).action);
    for (int i = 0; i < 60; ++i) {
      if (restart && i == 30) Restart(SIGTERM);
      plant.Apply(loop.Step({.state = plant.state()}).action);
    }
    return plant.state();
  };
  EXPECT_EQ(run("disturbed", true), run("undisturbed", false));
}

TEST_F(Durability, ALoopRampsToItsSafeActionWhileTheServerIsSilent) {
  TestPlant plant = Create("oven");
  EXPECT_THAT(ControlLoop::Attach(client(), "oven", {.safe_action = {3}}),
              Fails(Code::kInvalidArgument, "safe_action[0] is 3"));
  ControlLoop loop = Attach("oven", {.deadline = absl::Milliseconds(200), .safe_action = {-2}});
  const auto answered = [&] { return loop.Step({.state = plant.state()}).status.ok(); };
  ASSERT_TRUE(Eventually(answered));

  kill(server_.pid(), SIGSTOP);
  ASSERT_TRUE(Eventually([&] { return !answered(); }));
  const std::vector<double> applied = {-0.8};
  EXPECT_THAT(loop.Step({.state = plant.state(), .applied_action = applied}).action,
              ElementsAre(-1.3));
  EXPECT_THAT(loop.Step({.state = plant.state()}).action, ElementsAre(-1.8));
  const Command& command = loop.Step({.state = plant.state()});
  EXPECT_THAT(command.action, ElementsAre(-2));
  EXPECT_THAT(command.status, Fails(Code::kDeadlineExceeded, "in time"));

  kill(server_.pid(), SIGCONT);
  ASSERT_TRUE(Eventually(answered));
  EXPECT_LE(command.action[0], -2 + kTestRate);
}

TEST_F(Durability, ALoopSurvivesRefusalsAndYieldsToATakeover) {
  TestPlant plant = Create("oven");
  ControlLoop loop = Attach("oven");
  const std::vector<double> good = {1, 1};
  const std::vector<double> bad = {NAN, 1};
  const double held = loop.Step({.state = good, .setpoint = good}).action[0];
  EXPECT_THAT(loop.Step({.state = bad}).action, ElementsAre(held));
  EXPECT_THAT(loop.Step({.state = good, .setpoint = bad}).status,
              Fails(Code::kInvalidArgument, "setpoint"));
  EXPECT_THAT(loop.Step({.state = good}).status, IsOk());
  EXPECT_EQ(client().GetSession("oven").value().config().states(0).target(), 1);

  ControlLoop successor = Attach("oven");
  for (int i = 0; i < 100; ++i) loop.Step({.state = good});
  EXPECT_THAT(successor.Step({.state = good}).status, IsOk());
  EXPECT_THAT(loop.Step({.state = good}).status, Fails(Code::kAborted, "taken over"));
  Restart(SIGTERM);
  EXPECT_THAT(loop.Step({.state = good}).status, Fails(Code::kAborted, "taken over"));
  EXPECT_THAT(successor.Step({.state = good}).status, IsOk());
}

}  // namespace
}  // namespace wary
