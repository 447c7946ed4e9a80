// What version 0.1.0 stored must open in every later version, and control its plant as well as it
// did. The figures to match are that version's own: see fixtures/README.md.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/sessions/session.h"
#include "server/storage/store.h"
#include "tests/server/fixtures/rig.h"
#include "tests/server/other_build.h"
#include "tests/support/cluster.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary::fixtures {
namespace {

using ::testing::HasSubstr;

std::string Unpacked(const std::string& name) { return WARY_UNPACKED_FIXTURES "/format1/" + name; }

std::string Export(const Fixture& fixture) {
  return ReadFile(Unpacked(absl::StrCat(fixture.id, ".wary")), kMaxSnapshotBytes).value();
}

Facts FactsOf(const Fixture& fixture) {
  Facts facts;
  std::ifstream file(Unpacked(absl::StrCat(fixture.id, ".facts")));
  CopyFacts(file, facts);
  EXPECT_TRUE(file.good());
  return facts;
}

const Fixture& Named(std::string_view id) {
  return *std::ranges::find_if(kFixtures, [&](const Fixture& one) { return one.id == id; });
}

void StartOn(const std::string& directory, ServerProcess& server) {
  std::filesystem::copy(Unpacked(directory), server.data_dir());
  ASSERT_THAT(server.Start(), IsOk());
}

// The differences between two lists of actions, in the actions' scales, smallest first.
std::vector<double> Gaps(std::vector<double> actions, const std::vector<double>& expected,
                         const v1::SessionConfig& config) {
  for (std::size_t k = 0; k < actions.size(); ++k) {
    actions[k] = std::abs(actions[k] - expected.at(k)) /
                 config.actions(static_cast<int>(k) % config.actions_size()).scale();
  }
  std::ranges::sort(actions);
  return actions;
}

void ExpectRatesKept(const Moment& from, const Rig& rig, const v1::SessionConfig& config) {
  const int m = config.actions_size();
  std::vector<double> actions(from.commands.end() - (from.commands.empty() ? 0 : m),
                              from.commands.end());
  actions.insert(actions.end(), rig.answered().begin(), rig.answered().end());
  for (int k = m; k < std::ssize(actions); ++k) {
    const v1::Signal& signal = config.actions(k % m);
    if (signal.has_max_rate()) EXPECT_LE(std::abs(actions[k] - actions[k - m]), signal.max_rate());
  }
}

// Holds a session that was opened from the fixture to what the release did with it.
void ExpectAsStored(const Client& client, const std::string& id, const Fixture& fixture) {
  const Facts facts = FactsOf(fixture);
  const v1::Snapshot stored = Unsealed(Export(fixture));
  const v1::SessionConfig& config = stored.config();
  const v1::Session session = client.GetSession(id).value();
  EXPECT_EQ(session.config().SerializeAsString(), config.SerializeAsString());
  EXPECT_EQ(session.sequence(), fixture.steps);
  EXPECT_EQ(session.report().steps(), fixture.steps);
  if (v1::StepRequest last = stored.last_request(); fixture.steps > 0) {
    last.set_session_id(id);
    EXPECT_EQ(client.Step(last).value().SerializeAsString(),
              stored.last_response().SerializeAsString());
  }

  Rig rig(fixture, id, facts.stopped);
  const double policy_cost = PolicyCost(client, id, fixture, facts.stopped);
  const std::vector<double> gaps =
      Gaps(ActionsNear(client, id, rig.plant(), facts.stopped), facts.evaluated, config);
  const double cost = rig.Run(client, kStepsAfterStop);
  ExpectRatesKept(facts.stopped, rig, config);
  // A session that has learned nothing has no policy to keep.
  if (fixture.steps == 0) return;

  const bool linear = config.approximator() == v1::APPROXIMATOR_LINEAR;
  EXPECT_LE(policy_cost, (linear ? 1.02 : 1.03) * facts.policy_cost);
  // No bump. A planner may change its mind where two ways are about as good.
  // Where a rate binds, the lookahead decides, which the release did not have.
  const bool slow = std::ranges::any_of(config.actions(), &v1::Signal::has_max_rate);
  const std::size_t last_kept =
      linear ? (slow ? gaps.size() / 4 : gaps.size() - 1) : gaps.size() * 3 / 4;
  EXPECT_LE(gaps[last_kept], linear ? 1e-6 : 0.05);
  EXPECT_LE(cost, 1.25 * facts.cost);
  if (fixture.mode == v1::MODE_FROZEN) {
    EXPECT_THAT(rig.answered(), ::testing::Pointwise(::testing::DoubleNear(1e-6), facts.actions));
  }
}

// The second parameter says to go on to format 2, and to drop its cache.
class Format1Export : public ::testing::TestWithParam<std::tuple<Fixture, bool>> {};
INSTANTIATE_TEST_SUITE_P(Each, Format1Export,
                         ::testing::Combine(::testing::ValuesIn(kFixtures), ::testing::Bool()),
                         [](const auto& tested) {
                           return absl::StrReplaceAll(std::get<0>(tested.param).id, {{"-", "_"}}) +
                                  (std::get<1>(tested.param) ? "_from_its_record" : "");
                         });

TEST_P(Format1Export, ControlsItsPlantAsItDid) {
  const auto& [fixture, drop_cache] = GetParam();
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.ImportSession("old", Export(fixture)), IsOk());
  if (drop_cache) {
    const v1::Snapshot saved = WithoutCache(Unsealed(client.ExportSession("old").value()));
    ASSERT_THAT(client.ImportSession("new", Seal(saved.SerializeAsString())), IsOk());
  }
  ExpectAsStored(client, drop_cache ? "new" : "old", fixture);
}

TEST(Format1, RbfFixturesHaveHandedOver) {
  for (const auto& [id, planner] : {std::pair{"grid", v1::POLICY_KIND_GRID},
                                    {"noisy", v1::POLICY_KIND_GRID},
                                    {"path", v1::POLICY_KIND_PATH},
                                    {"terminal", v1::POLICY_KIND_PATH},
                                    {"contested", v1::POLICY_KIND_REGULATOR}}) {
    const auto session = Session::Restore(Unsealed(Export(Named(id)))).value();
    EXPECT_EQ(session->Describe("").report().policy_kind(), planner) << id;
  }
}

TEST(Format1, ADumpWithAFieldMissingOrCutShortIsRefusedOrHarmless) {
  for (const char* name : {"/linear-1.wary", "/rbf-1.wary"}) {
    const v1::Snapshot whole =
        Unsealed(ReadFile(std::string(WARY_FIXTURES) + name, kMaxSnapshotBytes).value());
    const std::string expected = Session::Restore(whole).value()->Save().SerializeAsString();
    int refused = 0;
    for (int k = 0; k < whole.fields_size(); k += 3) {
      v1::Snapshot cut = whole;
      cut.mutable_fields(k)->clear_integer();
      if (cut.fields(k).numbers_size() > 0) cut.mutable_fields(k)->mutable_numbers()->RemoveLast();
      const auto session = Session::Restore(cut);
      if (session.ok()) {
        EXPECT_TRUE((*session)->Save().SerializeAsString() == expected) << whole.fields(k).name();
      } else {
        EXPECT_THAT(session, Fails(Code::kDataLoss, whole.fields(k).name()));
        ++refused;
      }
    }
    EXPECT_GT(refused, 10);
  }
}

TEST(Format1, ADataDirectoryOpensAsItsExportsDo) {
  ServerProcess server;
  StartOn("stopped", server);
  const Client client = server.Connect();
  EXPECT_EQ(client.ListSessions().value().size(), kFixtures.size());
  for (const Fixture& fixture : kFixtures) {
    const auto imported = Session::Restore(Unsealed(Export(fixture))).value();
    EXPECT_TRUE(client.ExportSession(fixture.id).value() ==
                Seal(imported->Save().SerializeAsString()))
        << fixture.id;
  }
  ExpectAsStored(client, "delay", Named("delay"));
}

std::int64_t StepsLearned(const std::string& exported) {
  const v1::Record record = Unsealed(exported).record();
  return record.has_affine() ? record.affine().lifetime_steps() : record.radial().steps();
}

TEST(Format1, ADirectoryLeftBySigkillGivesItsSetpointsAndOnlyTheStepsThatAreKnown) {
  ServerProcess server;
  StartOn("killed", server);
  for (const Fixture& fixture : kFixtures) {
    SCOPED_TRACE(fixture.id);
    const Client client = server.Connect();
    const Moment killed = FactsOf(fixture).killed;
    const v1::Session session = client.GetSession(fixture.id).value();
    EXPECT_EQ(session.sequence(), killed.sequence);
    for (int i = 0; i < session.config().states_size(); ++i) {
      EXPECT_EQ(session.config().states(i).target(), killed.setpoint[i]);
    }
    Rig rig(fixture, fixture.id, killed);
    rig.Run(client, 1, /*report_applied=*/true);
    rig.Run(client, 20);
    ExpectRatesKept(killed, rig, session.config());
  }
  EXPECT_EQ(server.Connect().GetSession("mature").value().config().mode(), v1::MODE_FROZEN);
}

TEST(Format1, StepsWhoseActionIsUnknownAreCountedAndKeptButNotLearned) {
  ServerProcess server;
  StartOn("killed", server);
  const auto learned = [&](const char* id) {
    return StepsLearned(server.Connect().ExportSession(id).value()) - (Named(id).steps - 1);
  };
  // The first step follows the snapshot's own reply, and the last ten say what was applied.
  EXPECT_EQ(learned("young"), 11);
  EXPECT_THAT(server.Log(), HasSubstr(R"(session="young" steps_passed_over="19")"));
  EXPECT_EQ(learned("watching"), kStepsBeforeKill);

  // New journals go on top of the old ones, and then a snapshot replaces them all.
  Rig rig(Named("young"), "young", FactsOf(Named("young")).killed);
  rig.Run(server.Connect(), 5);
  EXPECT_EQ(learned("young"), 11 + 4) << "The last old step's action is not known either.";
  const std::string before = server.Connect().ExportSession("young").value();
  for (const int signal : {SIGKILL, SIGTERM}) {
    absl::SleepFor(absl::Milliseconds(signal == SIGKILL ? 1000 : 0));
    server.Stop(signal);
    ASSERT_THAT(server.Start(), IsOk());
    EXPECT_TRUE(server.Connect().ExportSession("young").value() == before) << signal;
  }
  int kept = 0;
  const v1::Snapshot snapshot = Unsealed(before);
  for (const v1::Journal& journal : snapshot.passed_over()) kept += journal.steps_size();
  EXPECT_EQ(kept, kStepsBeforeKill);
}

// Follows the changelog. Version 0.1.0's tables differ from today's only in their number.
TEST(PostgresUpgrade, WaitsForEveryOldReplicaToStopAndThenOpensItsSessions) {
  const std::string url = PostgresProcess::Shared().NewDatabase();
  {
    const auto store = OpenPostgresStore(url, std::chrono::seconds(2)).value();
    for (const Fixture& fixture : kFixtures) {
      ASSERT_THAT(store->Insert({fixture.id, {}, "", Export(fixture), ""}), IsOk());
    }
  }
  Query(url, R"(UPDATE wary_format SET version = 1;
                INSERT INTO wary_replicas SELECT max(holder), now() + '1 h' FROM wary_sessions)");
  ServerProcess replica({"--store=" + url, "--lease_seconds=1"});
  EXPECT_THAT(replica.Start(), Fails(Code::kUnavailable, "stop them all first"));
  EXPECT_EQ(Query(url, "SELECT version FROM wary_format"), "1");

  Query(url, "DELETE FROM wary_replicas");  // As the last old replica does when it stops.
  ServerProcess upgraded({"--store=" + url, "--lease_seconds=30"});
  ASSERT_THAT(upgraded.Start(), IsOk());
  EXPECT_EQ(Query(url, "SELECT version FROM wary_format"), "2") << "Which 0.1.0 refuses to join.";
  const Client client = upgraded.Connect();
  for (const Fixture& fixture : kFixtures) {
    EXPECT_EQ(client.GetSession(fixture.id).value().sequence(), fixture.steps) << fixture.id;
  }
  for (const char* id : {"delay", "frozen"}) ExpectAsStored(client, id, Named(id));
  EXPECT_EQ(upgraded.Stop(), 0);
}

}  // namespace
}  // namespace wary::fixtures
