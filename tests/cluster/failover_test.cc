// Plants behind the proxy while replicas and the database fail and restart.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "absl/strings/str_format.h"
#include "proto/convert.h"
#include "tests/support/cluster.h"
#include "tests/support/running_plant.h"

namespace wary {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Plants that wait for every answer, so that any lost or repeated step shows in their sessions.
class PatientFleet {
 public:
  explicit PatientFleet(const Cluster& cluster) : client_(cluster.Connect()) {
    for (int i = 0; i < kPlants; ++i) {
      threads_.emplace_back([this, i, client = cluster.Connect()](const std::stop_token& stop) {
        Drive(client, i, [&](int steps) {
          steps_[i] = steps;
          absl::SleepFor(absl::Milliseconds(20));
          return !stop.stop_requested();
        });
      });
    }
    ExpectProgress();
  }

  void ExpectProgress() {
    std::array<int, kPlants> before{};
    std::ranges::copy(steps_, before.begin());
    for (int i = 0; i < kPlants; ++i) {
      EXPECT_TRUE(Eventually([&] { return steps_[i] > before[i] + 3; })) << Id(i);
    }
  }

  // The oracle is one server on SQLite that nothing disturbs.
  void StopAndExpectUndisturbed() {
    ExpectProgress();
    threads_.clear();
    ServerProcess alone;
    ASSERT_THAT(alone.Start(), IsOk());
    const Client oracle = alone.Connect();
    for (int i = 0; i < kPlants; ++i) {
      Drive(oracle, i, [&](int steps) { return steps < steps_[i]; });
      EXPECT_TRUE(client_.ExportSession(Id(i)).value() == oracle.ExportSession(Id(i)).value())
          << Id(i);
    }
  }

 private:
  static constexpr int kPlants = 9;

  static std::string Id(int index) { return absl::StrCat("patient-", index); }

  static void Drive(const Client& client, int index, absl::FunctionRef<bool(int steps)> go_on) {
    ASSERT_THAT(client.CreateSession(Id(index), TestConfig(/*ranges=*/index == 0)), IsOk());
    auto loop = ControlLoop::Attach(client, Id(index), {.deadline = absl::Minutes(1)}).value();
    TestPlant plant(Id(index), index);
    for (int step = 0; go_on(step); ++step) {
      const std::vector<double> setpoint(step % 50 == 5 ? 2 : 0, std::sin(step));
      const Command& command = loop.Step({.state = plant.state(), .setpoint = setpoint});
      ASSERT_THAT(command.status, IsOk());
      plant.Apply(command.action);
    }
  }

  const Client client_;
  std::array<std::atomic<int>, kPlants> steps_{};
  std::vector<std::jthread> threads_;
};

TEST(PostgresFailover, PlantsOutliveAKilledReplica) {
  Cluster cluster;
  std::deque<RunningPlant> plants;
  for (int i = 0; i < 100; ++i) plants.emplace_back(cluster.Connect(), i, absl::Milliseconds(50));
  absl::SleepFor(absl::Milliseconds(1500));  // So that losing all of the learning would show.
  const int victim = cluster.Holder(plants[0].id());
  const absl::Time kill = absl::Now();
  cluster.replica(victim).Stop(SIGKILL);
  const absl::Time dead = absl::Now();
  // The dead replica's sessions are listed as they are stored, until its lease expires.
  std::map<std::string, std::uint64_t> stored;
  const auto listed = cluster.Connect((victim + 1) % Cluster::kReplicas).ListSessions().value();
  for (const auto& session : listed) stored[session.session_id()] = session.sequence();

  absl::Duration longest_wait;
  absl::Duration most_lost;
  for (RunningPlant& plant : plants) {
    ASSERT_TRUE(Eventually([&] { return plant.AnsweredAfter(dead) < absl::InfiniteFuture(); }));
    longest_wait = std::max(longest_wait, plant.AnsweredAfter(dead) - kill);
    most_lost = std::max(most_lost, plant.Lost(stored.at(plant.id()), kill));
  }
  absl::PrintF("Under control again after %.0f ms, with at most %.0f ms of steps lost\n",
               absl::ToDoubleMilliseconds(longest_wait), absl::ToDoubleMilliseconds(most_lost));
  EXPECT_LE(longest_wait, absl::Seconds(3));
  EXPECT_LE(most_lost, absl::Seconds(1));
  const v1::Session moved = cluster.Connect().GetSession(plants[0].id()).value();
  EXPECT_GT(moved.report().steps(), stored.at(plants[0].id())) << "The stored steps were replayed.";
  EXPECT_NE(cluster.Holder(plants[0].id()), victim);
}

TEST(PostgresFailover, ARollingRestartLosesNoStep) {
  Cluster cluster;
  PatientFleet fleet(cluster);
  for (int replica = 0; replica < Cluster::kReplicas; ++replica) {
    EXPECT_EQ(cluster.replica(replica).Stop(), 0);
    cluster.Restart(replica);
    fleet.ExpectProgress();
  }
  fleet.StopAndExpectUndisturbed();
  EXPECT_THAT(cluster.Logs(), Not(HasSubstr("replica_expired")));
}

TEST(PostgresFailover, ADrainingReplicaHandsItsSessionsOverBeforeItStops) {
  Cluster cluster({"--drain_seconds=3"});
  PatientFleet fleet(cluster);
  ServerProcess& draining = cluster.replica(cluster.Holder("patient-0"));
  const std::string holder =
      Query(cluster.url(), "SELECT holder FROM wary_sessions WHERE id = 'patient-0'");
  kill(draining.pid(), SIGTERM);
  EXPECT_TRUE(Eventually([&] {
    return Query(cluster.url(), "SELECT count(*) FROM wary_sessions WHERE holder = " + holder) ==
           "0";
  }));
  EXPECT_THAT(draining.Log(), Not(HasSubstr("event=stopped")));
  fleet.StopAndExpectUndisturbed();
}

TEST(PostgresFailover, AReplicaPausedPastItsLeaseNeitherWritesNorAnswers) {
  Cluster cluster({"--lease_seconds=1"});
  const Client paused = cluster.Connect(0);
  ASSERT_THAT(paused.CreateSession("a", TestConfig()), IsOk());
  TestPlant plant("a");
  const auto stream = paused.OpenStream();
  plant.Run(*stream, 30);  // It holds the last of these unsaved.
  cluster.replica(0).Pause();
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  const v1::StepRequest stale = plant.request();
  // Its first request is there to be read the moment that it wakes.
  ASSERT_THAT(stream->Send(stale, deadline), IsOk());

  const Client successor = cluster.Connect(1);
  ASSERT_TRUE(Eventually([&] { return successor.GetSession("a").ok(); }));
  plant.request().set_sequence(100);
  plant.Run(successor, 30);
  // After this move the database has it all, and no replica would write over a stale record.
  const std::string newest = cluster.Connect(2).ExportSession("a").value();

  kill(cluster.replica(0).pid(), SIGCONT);
  v1::StepResponse reply;
  ASSERT_THAT(stream->Receive(reply, deadline), IsOk());
  EXPECT_TRUE(reply.has_error());
  // Once it has a new lease, it can have the session only as the others left it.
  EXPECT_TRUE(Eventually([&] {
    const absl::Status status = stream->Step(stale).status();
    EXPECT_THAT(status.code(), ::testing::AnyOf(Code::kUnavailable, Code::kFailedPrecondition));
    return absl::IsFailedPrecondition(status);
  }));
  EXPECT_THAT(cluster.replica(0).Log(), HasSubstr("event=lease_lost"));
  EXPECT_TRUE(successor.ExportSession("a").value() == newest);
}

TEST(PostgresFailover, ADatabaseCrashOrHangLosesNothingAndServiceResumesUnaided) {
  PostgresProcess& postgres = PostgresProcess::Shared();
  Cluster cluster({"--lease_seconds=1"});
  PatientFleet fleet(cluster);
  const Client direct = cluster.Connect(0);
  ASSERT_THAT(direct.CreateSession("a", TestConfig()), IsOk());
  const auto expect_to_stop_answering = [&] {
    EXPECT_TRUE(
        Eventually([&] { return !direct.CheckHealth().ok() && !direct.GetSession("a").ok(); }));
    EXPECT_THAT(direct.Step(TestPlant("a").request()), Fails(Code::kUnavailable, "lease"));
    EXPECT_THAT(direct.CreateSession("b", TestConfig()), Fails(Code::kUnavailable, "lease"));
    absl::SleepFor(absl::Milliseconds(300));  // Now every lease has expired in the database too.
  };
  const char* const placement = "SELECT array_agg(holder ORDER BY id) FROM wary_sessions";
  const std::string before = Query(cluster.url(), placement);
  postgres.Stop(SIGQUIT);
  expect_to_stop_answering();
  postgres.Start();
  fleet.ExpectProgress();
  EXPECT_EQ(Query(cluster.url(), placement), before) << "No replica takes the others' plants.";

  postgres.Signal(SIGSTOP);
  expect_to_stop_answering();
  postgres.Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return direct.CheckHealth().ok(); }));
  fleet.StopAndExpectUndisturbed();
  EXPECT_THAT(direct.GetSession("b"), Fails(Code::kNotFound, "b"));
}

TEST(PostgresFailover, ALockedTableHoldsUpNoRunningSession) {
  Cluster cluster;
  const Client holder = cluster.Connect(0);
  ASSERT_THAT(holder.CreateSession("a", TestConfig()), IsOk());
  TestPlant plant("a");
  const std::jthread locker([&] {
    EXPECT_ANY_THROW(Query(cluster.url(), "BEGIN; LOCK wary_sessions; SELECT pg_sleep(60)"));
  });
  const std::string sleepers = " FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
  EXPECT_TRUE(
      Eventually([&] { return Query(cluster.url(), "SELECT count(*)" + sleepers) == "1"; }));

  ClientOptions impatient = cluster.options();
  impatient.timeout = absl::Milliseconds(30);
  const Client other = cluster.replica(0).Connect(impatient);
  v1::StepBatchRequest batch;
  v1::StepBatchResponse reply;
  *batch.add_steps() = TestPlant("not in memory").request();
  for (int i = 0; i < 6; ++i) EXPECT_THAT(other.StepBatch(batch, reply), Not(IsOk()));
  for (int i = 0; i < 22 && !HasFailure(); ++i) {  // Longer than the lease.
    *batch.mutable_steps(0) = plant.request();
    EXPECT_THAT(holder.StepBatch(batch, reply), IsOk());
    EXPECT_THAT(RefusalIn(reply.results(0)), IsOk());
    plant.Apply(std::vector{0.0});
    absl::SleepFor(absl::Milliseconds(100));
  }
  EXPECT_THAT(cluster.replica(0).Log(), Not(HasSubstr("storage_failed"))) << "It waited that long.";
  Query(cluster.url(), "SELECT pg_terminate_backend(pid)" + sleepers);
}

TEST(PostgresFailover, AStoppingReplicaWaitsForTheDatabase) {
  PostgresProcess& postgres = PostgresProcess::Shared();
  ServerProcess server({"--store=" + postgres.NewDatabase(), "--lease_seconds=600"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("a", TestConfig()), IsOk());
  postgres.Stop(SIGQUIT);
  TestPlant("a").Run(client, 10);
  EXPECT_THAT(client.DeleteSession("a"),
              Fails(Code::kUnavailable, "storage failed"));  // Now only a snapshot will do.
  kill(server.pid(), SIGTERM);
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(server.Log(), "event=draining"); }));
  absl::SleepFor(absl::Milliseconds(300));  // So that its first try fails.
  postgres.Start();
  EXPECT_EQ(server.Stop(0), 0);
  ASSERT_THAT(server.Start(), IsOk());
  EXPECT_EQ(server.Connect().GetSession("a").value().report().steps(), 10);
}

TEST(PostgresFailover, StepsNeedNoDatabaseWhileTheLeaseRuns) {
  PostgresProcess& postgres = PostgresProcess::Shared();
  Cluster cluster({"--lease_seconds=600"});
  PatientFleet fleet(cluster);
  postgres.Signal(SIGSTOP);
  for (int i = 0; i < 8; ++i) fleet.ExpectProgress();  // Longer than a checkpoint's period.
  postgres.Signal(SIGCONT);
  fleet.StopAndExpectUndisturbed();
}

}  // namespace
}  // namespace wary
