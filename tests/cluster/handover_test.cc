// Calls that reach the right replica, and the wrong one, while nothing fails.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/control_loop.h"
#include "proto/files.h"
#include "tests/support/cluster.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Repeats a call for as long as it gets the retryable error.
template <typename Call>
auto Retried(Call call) {
  auto result = call();
  Eventually([&] {
    if (absl::IsUnavailable(StatusOf(result))) result = call();
    return !absl::IsUnavailable(StatusOf(result));
  });
  return result;
}

template <typename Stepper>
struct Retrying {
  auto Step(const v1::StepRequest& request) {
    return Retried([&] { return stepper.Step(request); });
  }
  Stepper& stepper;
};

class PostgresHandover : public ::testing::Test {
 protected:
  TestPlant Create(const std::string& id, int replica, bool ranges = false) {
    EXPECT_THAT(replicas_[replica].CreateSession(id, TestConfig(ranges)), IsOk());
    return TestPlant(id);
  }
  template <typename Stepper>
  static std::string Run(TestPlant& plant, Stepper& stepper, int steps) {
    Retrying<Stepper> retrying{stepper};
    return plant.Run(retrying, steps);
  }
  absl::Status Get(const std::string& id, int replica) {
    return Retried([&] { return replicas_[replica].GetSession(id).status(); });
  }

  Cluster cluster_;
  const Client proxy_ = cluster_.Connect();
  const std::array<Client, 3> replicas_ = {cluster_.Connect(0), cluster_.Connect(1),
                                           cluster_.Connect(2)};
};

TEST_F(PostgresHandover, TheApiTestsPassThroughTheProxy) {
  const ClientOptions& options = cluster_.options();
  Process tests;
  tests.Spawn({"env", "WARY_TEST_SERVER=" + options.server, "WARY_TEST_CA=" + options.tls_ca_file,
               "WARY_TOKEN=" + ReadToken(options.token_file).value(),
               std::string(WARY_BIN_DIR) + "/integration_tests", "--gtest_filter=Api.*-*Largest*"});
  EXPECT_EQ(tests.Stop(0), 0) << tests.Log();
  EXPECT_THAT(tests.Log(), HasSubstr("[       OK ] Api."));
}

TEST_F(PostgresHandover, EveryCallForASessionIsRoutedToOneReplica) {
  std::set<int> used;
  for (int i = 0; i < 12; ++i) {
    const std::string id = absl::StrCat("Ofen №", i);
    ASSERT_THAT(proxy_.CreateSession(id, TestConfig()), IsOk());
    used.insert(cluster_.Holder(id));
    const std::string before = Query(cluster_.url(), "SELECT sum(fence) FROM wary_sessions");
    TestPlant plant(id);
    plant.Run(proxy_, 2);
    v1::StepBatchRequest batch;
    v1::StepBatchResponse results;
    *batch.add_steps() = plant.request();
    EXPECT_THAT(proxy_.StepBatch(batch, results), IsOk());
    auto loop = ControlLoop::Attach(proxy_, id, {.deadline = absl::Minutes(1)}).value();
    EXPECT_THAT(loop.Step({.state = plant.state()}).status, IsOk());
    EXPECT_THAT(proxy_.ExportSession(id), IsOk());
    EXPECT_THAT(proxy_.Watch(id, [](const v1::WatchResponse&) { return false; }), IsOk());
    EXPECT_EQ(Query(cluster_.url(), "SELECT sum(fence) FROM wary_sessions"), before) << id;
  }
  EXPECT_THAT(used, ::testing::ElementsAre(0, 1, 2));
}

TEST_F(PostgresHandover, ASessionFollowsItsCallsBitForBit) {
  for (const bool ranges : {false, true}) {
    TestPlant twin = Create(absl::StrCat("twin", ranges), 0, ranges);
    const std::string id = absl::StrCat("roamer", ranges);
    TestPlant plant = Create(id, 0, ranges);
    std::string replies;
    for (int turn = 1; turn <= 6; ++turn) {
      replies += Run(plant, replicas_[turn % 3], 5);
      EXPECT_EQ(cluster_.Holder(id), turn % 3);
    }
    EXPECT_TRUE(replies == twin.Run(replicas_[0], 30));
    EXPECT_THAT(replicas_[1].CreateSession(id, TestConfig()), Fails(Code::kAlreadyExists, id));
    EXPECT_THAT(Retried([&] { return replicas_[1].DeleteSession(id); }), IsOk());
    EXPECT_THAT(replicas_[0].Step(plant.request()), Fails(Code::kNotFound, id));
  }
}

TEST_F(PostgresHandover, AMixedStreamOrBatchGathersItsSessionsWhileOtherCallsDrawThemAway) {
  std::vector<TestPlant> plants;
  plants.reserve(6);
  for (int i = 0; i < 6; ++i) plants.push_back(Create(absl::StrCat(i), i % 3));
  TestPlant twin = Create("twin", 0);
  const std::jthread meddler([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i)
      EXPECT_THAT(Get(absl::StrCat(i % 6), i % 2), IsOk());
  });
  const auto stream = replicas_[2].OpenStream();
  for (int round = 0; round < 8; ++round) {
    const std::string by_stream = twin.Run(replicas_[0], 1);
    for (TestPlant& plant : plants) EXPECT_TRUE(Run(plant, *stream, 1) == by_stream);

    v1::StepBatchRequest batch;
    v1::StepBatchResponse results;
    for (TestPlant& plant : plants) *batch.add_steps() = plant.request();
    ASSERT_TRUE(Eventually([&] {
      return proxy_.StepBatch(batch, results).ok() &&
             std::ranges::none_of(results.results(), &v1::StepResponse::has_error);
    }));
    const std::string by_batch = twin.Run(replicas_[0], 1);
    for (int i = 0; i < results.results_size(); ++i) {
      EXPECT_TRUE(results.results(i).SerializeAsString() == by_batch);
      plants[i].Apply(results.results(i).action());
    }
  }
}

TEST_F(PostgresHandover, AStreamIsDisplacedByOneOnAnotherReplica) {
  TestPlant plant = Create("a", 0);
  const auto older = replicas_[0].OpenStream(false, "a");
  const auto newer = replicas_[1].OpenStream();
  Run(plant, *older, 3);
  Run(plant, *newer, 3);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Retried([&] { return older->Step(plant.request()); }),
                Fails(Code::kAborted, "taken over"));
    Run(plant, *newer, 1);
  }
}

TEST_F(PostgresHandover, AWatchAndARoutedStreamEndWhenTheirSessionIsDrawnAway) {
  TestPlant plant = Create("a", 0);
  const auto stream = replicas_[0].OpenStream(false, "a");
  plant.Run(*stream, 3);
  bool first = true;
  const auto draw_away = [&](const v1::WatchResponse&) {
    return !std::exchange(first, false) || Get("a", 1).ok();
  };
  EXPECT_THAT(replicas_[0].Watch("a", draw_away), Fails(Code::kUnavailable, "another replica"));
  ASSERT_THAT(Get("a", 0), IsOk());
  plant.Run(*stream, 1);
  EXPECT_THAT(stream->Step(plant.request()), Fails(Code::kUnavailable, "open a new one"));
  EXPECT_EQ(replicas_[0].GetSession("a").value().sequence(), 4);
}

TEST_F(PostgresHandover, SessionsMoveToAndFromSqliteByExportAndImport) {
  ServerProcess alone;
  ASSERT_THAT(alone.Start(), IsOk());
  const Client sqlite = alone.Connect();
  for (const char* id : {"a", "twin"}) ASSERT_THAT(sqlite.CreateSession(id, TestConfig()), IsOk());
  TestPlant plant("a");
  std::string replies = plant.Run(sqlite, 20);
  ASSERT_THAT(proxy_.ImportSession("a", sqlite.ExportSession("a").value()), IsOk());
  replies += plant.Run(proxy_, 20);
  ASSERT_THAT(sqlite.DeleteSession("a"), IsOk());
  ASSERT_THAT(sqlite.ImportSession("a", proxy_.ExportSession("a").value()), IsOk());
  replies += plant.Run(sqlite, 20);
  EXPECT_TRUE(replies == TestPlant("twin").Run(sqlite, 60));
}

TEST(PostgresServer, NamesReachTheDatabaseOnlyAsParameters) {
  PostgresProcess& postgres = PostgresProcess::Shared();
  const std::string url = postgres.NewDatabase();
  // The oracle is the database's own log of every statement, without the parameters.
  Query(url, absl::StrCat("ALTER DATABASE ", url.substr(url.rfind('/') + 1),
                          " SET log_statement = 'all'"));
  Query(url, "ALTER ROLE wary SET log_parameter_max_length = 0");
  ServerProcess first({"--store=" + url});
  ServerProcess second({"--store=" + url});
  ASSERT_THAT(first.Start(), IsOk());
  ASSERT_THAT(second.Start(), IsOk());

  const std::string id = "marker'); DROP TABLE wary_sessions; --\\ $1 {\"}";
  v1::SessionConfig config = TestConfig();
  config.mutable_states(0)->set_name(id);
  const Client creator = first.Connect();
  const Client other = second.Connect();
  ASSERT_THAT(creator.CreateSession(id, config), IsOk());
  TestPlant(id).Run(creator, 3);
  EXPECT_EQ(Retried([&] { return other.GetSession(id); }).value().config().states(0).name(), id);
  EXPECT_EQ(other.ListSessions().value().at(0).session_id(), id);
  EXPECT_THAT(other.DeleteSession(id), IsOk());

  const std::string log = postgres.Log();
  EXPECT_THAT(log, HasSubstr("INSERT INTO wary_sessions"));
  EXPECT_FALSE(absl::StrContains(log, "marker"));
  EXPECT_FALSE(absl::StrContains(log, absl::BytesToHexString("marker")));
  EXPECT_THAT(first.Log(), Not(HasSubstr(postgres.password())));
}

TEST(PostgresServer, ADamagedSessionHarmsNoOtherAndIsLeftAlone) {
  const std::string url = PostgresProcess::Shared().NewDatabase();
  ServerProcess server({"--store=" + url});
  ASSERT_THAT(server.Start(), IsOk());
  for (const char* id : {"damaged", "sound"})
    server.Connect().CreateSession(id, TestConfig()).value();
  ASSERT_EQ(server.Stop(), 0);
  Query(url, "UPDATE wary_records SET data = substr(data, 1, 500) WHERE session = 'damaged'");
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  EXPECT_THAT(client.GetSession("damaged"), Fails(Code::kDataLoss, "checksum"));
  EXPECT_THAT(client.GetSession("sound"), IsOk());
  EXPECT_EQ(Query(url, "SELECT length(data) FROM wary_records WHERE session = 'damaged'"), "500");
  EXPECT_THAT(client.DeleteSession("damaged"), IsOk());
}

TEST(PostgresServer, ABadUrlOrDatabaseStopsItStartingAndNoPasswordIsRepeated) {
  PostgresProcess& postgres = PostgresProcess::Shared();
  const std::string newer = postgres.NewDatabase();
  Query(newer, "CREATE TABLE wary_format AS SELECT 99::bigint AS version");
  const std::string foreign = postgres.NewDatabase();
  Query(foreign, "CREATE TABLE wary_sessions (mine text)");
  const std::string place = newer.substr(newer.find('@'));
  const std::vector<std::pair<std::string, const char*>> cases = {
      {newer, "has format 99"},
      {foreign, "already exists"},
      {"postgresql://wary:hunter2" + place, "password authentication failed"},
      {"postgresql://wary:hunter2@" + FreeAddress() + "/none", "Connection refused"},
      {"postgresql://wary:hunter2%zz" + place, "exited with 2"},
      {"postgresql://wary:hunter2/x" + place, "percent-encoded"},
      {"postgresql://wary:x@hunter2" + place, "percent-encoded"},
      {"mysql://wary:hunter2" + place, "postgresql://"}};
  for (const auto& [url, words] : cases) {
    const absl::Status status = ServerProcess({"--store=" + url}).Start();
    EXPECT_THAT(status, Fails(Code::kUnavailable, words));
    EXPECT_THAT(std::string(status.message()), Not(HasSubstr("hunter2")));
  }
  EXPECT_EQ(Query(foreign, "SELECT to_regclass('wary_replicas')"), "");
}

}  // namespace
}  // namespace wary
