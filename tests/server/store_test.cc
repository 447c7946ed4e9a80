// What every store promises, against a map in memory; and what a shared one adds.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "server/rerouter.h"
#include "tests/server/each_store.h"
#include "tests/support/status_matchers.h"

namespace wary {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class AnyStore : public EachStore {};
WARY_TEST_EACH_STORE(AnyStore);

TEST_P(AnyStore, AgreesWithAMapUnderRandomCalls) {
  struct Stored {
    Hold hold;
    std::string summary;
    std::vector<std::string> records;
  };
  const std::vector<std::string> ids = {"a",     "A",       "a ", "'; DROP TABLE wary_sessions; --",
                                        "\\x61", "{\"a\"}", "é",  "$1"};
  std::mt19937_64 random(1);
  const auto bytes = [&] {
    std::string made(random() % 8 == 0 ? 20'000 : 1 + random() % 20, '\0');
    for (char& byte : made) byte = static_cast<char>(random() % 4 == 0 ? 0 : random());
    return made;
  };
  std::map<std::string, Stored> model;
  auto store = Open();
  for (int call = 0; call < 150; ++call) {
    const std::string& id = ids[random() % ids.size()];
    const bool exists = model.contains(id);
    if (const auto kind = random() % 30; kind < 8) {
      const SessionWrite write{.id = id, .summary = bytes(), .snapshot = bytes()};
      const auto hold = store->Insert(write);
      ASSERT_EQ(hold.status().code(), exists ? Code::kAlreadyExists : Code::kOk);
      if (!exists) model[id] = {*hold, write.summary, {write.snapshot}};
    } else if (kind < 12) {
      ASSERT_EQ(store->Remove(id, model[id].hold).code(), exists ? Code::kOk : Code::kNotFound);
      model.erase(id);
      ASSERT_THAT(store->Load(id, {}), Fails(Code::kNotFound, id));
    } else if (kind < 13) {
      store.reset();
      store = Open();
      for (auto& [name, stored] : model) stored.hold = store->Acquire(name).value().value();
    } else {
      std::vector<SessionWrite> writes;
      for (auto& [name, stored] : model) {
        if (random() % 2 == 0) continue;
        const auto& write = writes.emplace_back(SessionWrite{name, stored.hold, bytes(),
                                                             random() % 3 == 0 ? bytes() : "",
                                                             random() % 4 != 0 ? bytes() : ""});
        stored.summary = write.summary;
        if (!write.snapshot.empty()) stored.records = {write.snapshot};
        if (!write.journal.empty()) stored.records.push_back(write.journal);
      }
      ASSERT_THAT(store->Write(writes).value(), IsEmpty());
    }

    ASSERT_EQ(store->Count().value(), model.size());
    auto expected = model.upper_bound(id);
    const auto page = store->List(id, 3).value();
    ASSERT_EQ(page.size(), std::min<std::ptrdiff_t>(3, std::distance(expected, model.end())));
    for (const auto& [name, summary] : page) {
      ASSERT_EQ(name, expected->first);
      ASSERT_TRUE(summary == expected->second.summary);
      ASSERT_TRUE(store->Load(name, expected->second.hold).value() == expected->second.records);
      ++expected;
    }
  }
  EXPECT_THAT(store->Probe(), IsOk());
}

class PostgresFencing : public ::testing::Test {
 protected:
  std::unique_ptr<Store> Join() const {
    return OpenPostgresStore(url_, std::chrono::seconds(2)).value();
  }
  void ExpectFencedOff(const Hold& current) {
    const SessionWrite stale{"a", hold_, "stale", "stale", "stale"};
    EXPECT_THAT(first_->Write({&stale, 1}).value(), ElementsAre("a"));
    EXPECT_EQ(first_->Remove("a", hold_), Moved("a"));
    EXPECT_EQ(first_->Load("a", hold_).status(), Moved("a"));
    EXPECT_THAT(second_->Load("a", current).value(), ElementsAre("snapshot"));
    EXPECT_EQ(second_->List("", 1).value()[0].summary, "summary");
  }

  const std::string url_ = PostgresProcess::Shared().NewDatabase();
  std::unique_ptr<Store> first_ = Join();
  std::unique_ptr<Store> second_ = Join();
  const Hold hold_ = first_->Insert({"a", {}, "summary", "snapshot", ""}).value();
};

TEST_F(PostgresFencing, ASessionMovesOnlyOnceItIsReleased) {
  EXPECT_FALSE(second_->Acquire("a").value().has_value());
  const auto wanted = first_->lease().TakeWanted(9, Clock::now() + std::chrono::minutes(1), {});
  ASSERT_EQ(wanted.size(), 1);
  EXPECT_FALSE(second_->Acquire("a").value().has_value());
  ASSERT_THAT(first_->Release(wanted), IsOk());
  EXPECT_FALSE(first_->Acquire("a").value().has_value()) << "It goes to the one that asked.";
  const Hold current = second_->Acquire("a").value().value();
  EXPECT_GT(current.fence, hold_.fence);
  ASSERT_THAT(first_->Release(wanted), IsOk());  // Late, and without effect.
  ExpectFencedOff(current);
}

TEST_F(PostgresFencing, ARevokedTermNeverReturnsAndItsWritesHaveNoEffect) {
  Query(url_, absl::StrCat("DELETE FROM wary_replicas WHERE id = ", hold_.term));
  const Hold current = second_->Acquire("a").value().value();
  ASSERT_TRUE(Eventually([&] { return first_->lease().term() != hold_.term; }));
  EXPECT_FALSE(first_->lease().Covers(hold_.term));
  ExpectFencedOff(current);
}

TEST_F(PostgresFencing, AFenceDoesNotCarryOverToANewSessionOfTheSameName) {
  ASSERT_THAT(first_->Remove("a", hold_), IsOk());
  ExpectFencedOff(second_->Insert({"a", {}, "summary", "snapshot", ""}).value());
  EXPECT_EQ(Query(url_, "SELECT count(*) FROM wary_records"), "1");
}

TEST(Rerouter, EndsOlderStreamsEvenlyAfterAJoinAndWithinADrain) {
  using std::chrono::seconds;
  Lease lease;
  Rerouter rerouter(lease);
  const Clock::time_point start = Clock::now();
  const auto due = [&](int opened, int now) {
    int count = 0;
    for (int stream = 1; stream <= 1000; ++stream) {
      count += rerouter.IsDue(stream, start + seconds(opened), start + seconds(now)) ? 1 : 0;
    }
    return count;
  };
  EXPECT_EQ(due(0, 1000), 0);
  rerouter.Drain(start + seconds(200), seconds(40));
  EXPECT_EQ(due(0, 209), 0);
  EXPECT_NEAR(due(0, 215), 250, 5);
  EXPECT_EQ(due(0, 230), 1000);
  EXPECT_EQ(due(211, 230), 0);

  lease.NoteJoin();
  const int join = static_cast<int>(ToSeconds(lease.last_join() - start));
  EXPECT_EQ(due(0, join + 29), 0);
  EXPECT_NEAR(due(0, join + 45), 500, 40);
  EXPECT_EQ(due(0, join + 61), 1000);
  EXPECT_EQ(due(join + 31, join + 61), 0);
}

}  // namespace
}  // namespace wary
