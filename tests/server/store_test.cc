// What every store promises, against a map in memory; and what a shared one adds.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "server/rpc/rerouter.h"
#include "tests/server/each_store.h"
#include "tests/support/status_matchers.h"

namespace wary {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each call changes the store and the map alike.
class AnyStore : public EachStore {
 protected:
  struct Stored {
    Hold hold;
    std::string summary;
    std::vector<std::string> records;
  };

  std::string Bytes() {
    std::string made(random_() % 8 == 0 ? 20'000 : 1 + random_() % 20, '\0');
    for (char& byte : made) byte = static_cast<char>(random_() % 4 == 0 ? 0 : random_());
    return made;
  }

  void Insert(const std::string& id) {
    const SessionWrite write{.id = id, .summary = Bytes(), .snapshot = Bytes()};
    const auto hold = store_->Insert(write);
    ASSERT_EQ(hold.status().code(), map_.contains(id) ? Code::kAlreadyExists : Code::kOk);
    if (hold.ok()) map_[id] = {*hold, write.summary, {write.snapshot}};
  }

  void Remove(const std::string& id) {
    const Code expected = map_.contains(id) ? Code::kOk : Code::kNotFound;
    EXPECT_EQ(store_->Remove(id, map_[id].hold).code(), expected);
    map_.erase(id);
    EXPECT_THAT(store_->Load(id, {}), Fails(Code::kNotFound, id));
  }

  void Reopen() {
    store_.reset();
    store_ = Open();
    for (auto& [id, stored] : map_) stored.hold = store_->Acquire(id).value().value();
  }

  void WriteSome() {
    std::vector<SessionWrite> writes;
    for (auto& [id, stored] : map_) {
      if (random_() % 2 == 0) continue;
      writes.push_back({id, stored.hold, Bytes(), random_() % 3 == 0 ? Bytes() : "",
                        random_() % 4 != 0 ? Bytes() : ""});
      const SessionWrite& write = writes.back();
      stored.summary = write.summary;
      if (!write.snapshot.empty()) stored.records = {write.snapshot};
      if (!write.journal.empty()) stored.records.push_back(write.journal);
    }
    EXPECT_THAT(store_->Write(writes).value(), IsEmpty());
  }

  void ExpectAgreementAfter(const std::string& id) {
    ASSERT_EQ(store_->Count().value(), map_.size());
    auto expected = map_.upper_bound(id);
    const auto page = store_->List(id, 3).value();
    ASSERT_EQ(page.size(), std::min<std::ptrdiff_t>(3, std::distance(expected, map_.end())));
    for (const Store::Listed& listed : page) {
      const auto& [name, stored] = *expected++;
      ASSERT_EQ(listed.id, name);
      EXPECT_TRUE(listed.summary == stored.summary);
      EXPECT_TRUE(store_->Load(name, stored.hold).value() == stored.records);
    }
  }

  std::mt19937_64 random_{1};
  std::map<std::string, Stored> map_;
  std::unique_ptr<Store> store_ = Open();
};
WARY_TEST_EACH_STORE(AnyStore);

TEST_P(AnyStore, AgreesWithAMapUnderRandomCalls) {
  const std::vector<std::string> ids = {"a",     "A",       "a ", "'; DROP TABLE wary_sessions; --",
                                        "\\x61", "{\"a\"}", "é",  "$1"};
  for (int call = 0; call < 150 && !HasFailure(); ++call) {
    const std::string& id = ids[random_() % ids.size()];
    if (const auto kind = random_() % 30; kind < 8) {
      Insert(id);
    } else if (kind < 12) {
      Remove(id);
    } else if (kind < 14) {
      Reopen();
    } else {
      WriteSome();
    }
    ExpectAgreementAfter(id);
  }
  EXPECT_THAT(store_->Probe(), IsOk());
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
