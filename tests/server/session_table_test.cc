// The table over each real store, with checkpoints and faults under the test's control.

#include "server/sessions/session_table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <future>
#include <thread>

#include "core/base/status_macros.h"
#include "server/storage/snapshot.h"
#include "tests/server/each_store.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::SizeIs;

// Asks `fault` before each write.
class FaultyStore final : public Store {
 public:
  explicit FaultyStore(std::unique_ptr<Store> real) : real_(std::move(real)) {}

  Lease& lease() override { return real_->lease(); }
  absl::StatusOr<std::optional<Hold>> Acquire(const std::string& id) override {
    return real_->Acquire(id);
  }
  absl::Status Release(std::span<const Wanted> sessions) override {
    return real_->Release(sessions);
  }
  absl::StatusOr<Hold> Insert(const SessionWrite& write) override {
    WARY_RETURN_IF_ERROR(fault());
    return real_->Insert(write);
  }
  absl::StatusOr<std::vector<std::string>> Write(std::span<const SessionWrite> writes) override {
    WARY_RETURN_IF_ERROR(fault());
    auto refused = real_->Write(writes);
    if (lose_replies) return absl::UnavailableError("no reply");
    return refused;
  }
  absl::Status Remove(const std::string& id, const Hold& hold) override {
    WARY_RETURN_IF_ERROR(fault());
    absl::Status status = real_->Remove(id, hold);
    return lose_replies ? absl::UnavailableError("no reply") : status;
  }
  absl::Status Probe() override { return fault(); }
  absl::StatusOr<std::vector<std::string>> Load(const std::string& id, const Hold& hold) override {
    return real_->Load(id, hold);
  }
  absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) override {
    return real_->List(after, limit);
  }
  absl::StatusOr<std::int64_t> Count() override { return real_->Count(); }

  std::function<absl::Status()> fault = absl::OkStatus;
  bool lose_replies = false;  // Write() and Remove() then succeed, and say that they failed.

 private:
  std::unique_ptr<Store> real_;
};

// Keeps a session busy, as a slow call into it does, for as long as it exists.
class SlowCall {
 public:
  explicit SlowCall(const std::shared_ptr<Slot>& slot)
      : thread_([this, slot] {
          slot->Read(0, [this](Session&) {
            begun_.set_value();
            ended_.get_future().wait();
            return absl::OkStatus();
          });
        }) {
    has_begun_.wait();
  }
  ~SlowCall() { ended_.set_value(); }

 private:
  std::promise<void> begun_;
  std::promise<void> ended_;
  std::future<void> has_begun_ = begun_.get_future();
  std::jthread thread_;
};

class Table : public EachStore {
 public:
  absl::StatusOr<v1::StepResponse> Step(const v1::StepRequest& request) {
    std::string reply;
    WARY_RETURN_IF_ERROR(
        *table_->Find(request.session_id())
             .value()
             ->Step(request, nullptr, true, [&](const std::string& bytes) { reply = bytes; }));
    return Parsed(reply);
  }

 protected:
  Table() { Crash(); }

  // Drops all that is in memory, and opens the store again.
  void Crash(const Limits& limits = {}) {
    table_.reset();
    auto store = std::make_unique<FaultyStore>(Open());
    store_ = store.get();
    table_ = SessionTable::Open(std::move(store), limits).value();
  }
  absl::Status Create(const std::string& id, bool ranges = false) {
    return table_->Add(id, [&] { return Session::Create(TestConfig(ranges)); }).status();
  }
  std::string Saved(const std::string& id) { return table_->Save(id).value().SerializeAsString(); }
  absl::Status Reweigh(const std::string& id) {
    v1::UpdateSessionRequest update;
    update.set_session_id(id);
    update.add_action_cost(5);
    return table_->Update(update);
  }
  absl::Status Checkpoint() { return table_->checkpointer().Checkpoint(); }
  // After Crash(), and before the table has opened the session.
  std::vector<std::string> Records(const std::string& id) {
    return store_->Load(id, store_->Acquire(id).value().value()).value();
  }
  void CheckpointAndExpectToSurvive(const std::string& id) {
    ASSERT_THAT(Checkpoint(), IsOk());
    const std::string before = Saved(id);
    Crash();
    EXPECT_TRUE(Saved(id) == before);
  }

  FaultyStore* store_ = nullptr;
  std::unique_ptr<SessionTable> table_;
};

WARY_TEST_EACH_STORE(Table);

TEST_P(Table, ReplayingJournalsRebuildsASessionExactly) {
  for (const bool ranges : {false, true}) {
    const std::string id = ranges ? "rbf" : "linear";
    ASSERT_THAT(Create(id, ranges), IsOk());
    TestPlant plant(id);
    plant.Run(*this, 20);
    ASSERT_THAT(Checkpoint(), IsOk());
    plant.request().mutable_setpoint()->Resize(2, 0.5);
    plant.request().set_sequence(30);
    plant.Run(*this, 20);
    CheckpointAndExpectToSurvive(id);
  }
  Crash();
  EXPECT_THAT(Records("linear"), SizeIs(3));
}

TEST_P(Table, ALongJournalGivesWayToASnapshot) {
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant("a").Run(*this, 20'000);
  CheckpointAndExpectToSurvive("a");
  Crash();
  EXPECT_THAT(Records("a"), SizeIs(1));
}

TEST_P(Table, AnIdleSessionLeavesMemoryAndComesBackUnchanged) {
  Crash({.idle_seconds = 0});
  ASSERT_THAT(Create("idle"), IsOk());
  ASSERT_THAT(Create("twin"), IsOk());
  TestPlant plant("idle");
  const std::string expected = TestPlant("twin").Run(*this, 60);
  std::string replies;
  for (int i = 0; i < 6; ++i) {
    replies += plant.Run(*this, 10);
    ASSERT_THAT(Checkpoint(), IsOk());
    EXPECT_EQ(table_->Statistics().sessions[v1::CONDITION_UNSPECIFIED], 2);
  }
  EXPECT_TRUE(replies == expected);
  EXPECT_EQ(table_->List({}).value().sessions(0).sequence(), 60);
}

TEST_P(Table, SessionsThatAreSlowToOpenAreOpenedAheadAndAnswerTheSame) {
  const auto resident = [&](const char* id) { return table_->Find(id).value()->resident(); };
  for (int i = 0; i < 100; ++i) ASSERT_THAT(Create("a" + std::to_string(i)), IsOk());  // A page.
  for (const char* id : {"rbf", "twin", "unused"}) ASSERT_THAT(Create(id, /*ranges=*/true), IsOk());
  TestPlant("a0").Run(*this, 10);
  TestPlant plant("rbf");
  const std::string replies = plant.Run(*this, 10);
  const std::string expected = TestPlant("twin").Run(*this, 20);
  ASSERT_THAT(Checkpoint(), IsOk());

  Crash({.max_memory_mb = 0});
  table_->OpenAhead({});
  EXPECT_FALSE(resident("rbf"));
  Crash();
  table_->OpenAhead({});
  EXPECT_EQ(resident("rbf"), !table_->lease().shared());
  EXPECT_FALSE(resident("a0"));
  EXPECT_FALSE(resident("unused"));
  EXPECT_TRUE(replies + plant.Run(*this, 10) == expected);
}

TEST_P(Table, WhatCannotBeStoredIsNotDoneAndNothingUnsavedLeavesMemory) {
  Crash({.idle_seconds = 0});
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant plant("a");
  plant.Run(*this, 10);
  const std::string before = Saved("a");
  store_->fault = [] { return absl::ResourceExhaustedError("full"); };
  const auto full = Fails(Code::kResourceExhausted, "full");
  EXPECT_THAT(Checkpoint(), full);
  EXPECT_THAT(Reweigh("a"), full);
  EXPECT_THAT(table_->Delete("a"), full);
  EXPECT_THAT(Create("b"), full);
  EXPECT_THAT(Checkpoint(), full);
  EXPECT_FALSE(table_->checkpointer().storage_works());
  EXPECT_TRUE(Saved("a") == before);
  EXPECT_THAT(table_->Describe("b"), Fails(Code::kNotFound, "b"));

  plant.Run(*this, 10);
  store_->fault = absl::OkStatus;
  CheckpointAndExpectToSurvive("a");
}

TEST_P(Table, AWriteWhoseReplyIsLostIsNeitherRepeatedNorHalfApplied) {
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant plant("a");
  const auto without_reply = [&](auto call) {
    plant.Run(*this, 10);
    store_->lose_replies = true;
    EXPECT_THAT(call(), Fails(Code::kUnavailable, "no reply"));
    store_->lose_replies = false;
    plant.Run(*this, 10);
    CheckpointAndExpectToSurvive("a");
  };
  without_reply([&] { return Checkpoint(); });
  without_reply([&] { return Reweigh("a"); });
  without_reply([&] {
    const auto slot = table_->Find("a").value();
    Slot::Fork fork = slot->MakeFork().value();
    fork.session = Session::Create(TestConfig()).value();
    return table_->Merge("a", *slot, std::move(fork));
  });
  EXPECT_EQ(table_->Describe("a").value().report().steps(), 60);
}

TEST_P(Table, StepsGoOnWhileAnUpdateIsBeingStored) {
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant plant("a");
  store_->fault = [&] {
    std::jthread([&] { plant.Run(*this, 5); }).join();
    return absl::OkStatus();
  };
  ASSERT_THAT(Reweigh("a"), IsOk());
  store_->fault = absl::OkStatus;
  EXPECT_EQ(table_->Describe("a").value().sequence(), 5);
  CheckpointAndExpectToSurvive("a");
}

TEST_P(Table, ASlowCallHoldsUpNoOtherSession) {
  for (const char* id : {"slow", "other", "doomed"}) {
    ASSERT_THAT(Create(id), IsOk());
    TestPlant(id).Run(*this, 10);
  }
  const auto stored = [&](int index) {
    v1::SessionSummary summary;
    summary.ParseFromString(store_->List("", 10).value().at(index).summary);
    return summary.sequence();
  };
  std::future<absl::Status> update;
  {
    const SlowCall call(table_->Find("slow").value());
    ASSERT_THAT(Checkpoint(), IsOk());
    update = std::async(std::launch::async, [&] { return Reweigh("slow"); });
    EXPECT_EQ(stored(1), 10);
    EXPECT_EQ(stored(2), 0);
    EXPECT_THAT(Reweigh("other"), IsOk());
    EXPECT_THAT(Create("new"), IsOk());
    EXPECT_THAT(table_->Delete("doomed"), IsOk());
    EXPECT_THAT(table_->List({}).value().sessions(), SizeIs(3));
    EXPECT_THAT(Checkpoint(), IsOk());
  }
  EXPECT_THAT(update.get(), IsOk());
  EXPECT_EQ(stored(2), 10);
  CheckpointAndExpectToSurvive("slow");
}

TEST_P(Table, OnlyOneStepWaitsLongForABusySession) {
  ASSERT_THAT(Create("a"), IsOk());
  std::atomic<int> refused = 0;
  std::vector<std::jthread> callers(4);
  {
    const SlowCall call(table_->Find("a").value());
    for (std::jthread& caller : callers) {
      caller = std::jthread(
          [&] { refused += absl::IsUnavailable(Step(TestPlant("a").request()).status()) ? 1 : 0; });
    }
    EXPECT_TRUE(Eventually([&] { return refused == 3; }));
  }
  callers.clear();
  EXPECT_EQ(table_->Describe("a").value().sequence(), 1);
}

TEST_P(Table, AWriteThatFailsWhileItsSessionIsBusyIsMadeUpLater) {
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant plant("a");
  plant.Run(*this, 10);
  std::optional<SlowCall> call;
  store_->fault = [&] {
    call.emplace(table_->Find("a").value());
    return absl::ResourceExhaustedError("full");
  };
  EXPECT_THAT(Checkpoint(), Fails(Code::kResourceExhausted, "full"));
  call.reset();
  store_->fault = absl::OkStatus;
  plant.Run(*this, 10);
  CheckpointAndExpectToSurvive("a");
}

TEST(Pace, APlantRunsUntilItHasMissedThreeOfItsOwnPeriods) {
  using std::chrono::seconds;
  const Clock::time_point start = Clock::now();
  Pace pace;
  EXPECT_FALSE(pace.Running(start));
  pace.NoteStep(start, {});
  EXPECT_TRUE(pace.Running(start + seconds(4)));
  EXPECT_FALSE(pace.Running(start + seconds(6)));
  pace.NoteStep(start + seconds(60), {});
  pace.NoteStep(start + seconds(61), {});  // One early step does not hide the period.
  EXPECT_TRUE(pace.Running(start + seconds(200)));
  EXPECT_FALSE(pace.Running(start + seconds(250)));
}

TEST(Pace, LetsLearningWaitOnlyIfItIsLongAndHasTimeToSpare) {
  using std::chrono::microseconds;
  const auto leisurely = [](int catch_up, int period) {
    const Clock::time_point start = Clock::now();
    Pace pace;
    pace.NoteStep(start, {});
    pace.NoteCatchUp(microseconds(catch_up));
    pace.NoteStep(start + microseconds(period), {});
    return pace.leisurely();
  };
  EXPECT_TRUE(leisurely(3000, 20'000));
  EXPECT_FALSE(leisurely(3000, 5000));
  EXPECT_FALSE(leisurely(200, 20'000));
}

TEST_P(Table, RacingCallsOnOneNameLeaveItWhole) {
  Crash({.idle_seconds = 0});
  {
    const auto repeat = [](auto call) {
      return std::jthread([call](const std::stop_token& stop) {
        for (int i = 1; !stop.stop_requested(); ++i) {
          const absl::Status status = call(i);
          EXPECT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
          std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
      });
    };
    const std::jthread checkpoints = repeat([&](int) { return Checkpoint(); });
    const std::jthread updates = repeat([&](int) { return Reweigh("a"); });
    const std::jthread readers = repeat([&](int) { return table_->Describe("a").status(); });
    const std::jthread listers = repeat([&](int) { return table_->List({}).status(); });
    const std::jthread steps = repeat([&](int i) {
      v1::StepRequest request = TestPlant("a").request();
      request.set_sequence(i);
      return Step(request).status();
    });
    for (int i = 0; i < 20; ++i) {
      EXPECT_THAT(Create("a"), IsOk());
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
      EXPECT_THAT(table_->Delete("a"), IsOk());
    }
    EXPECT_THAT(Create("a"), IsOk());
  }
  CheckpointAndExpectToSurvive("a");
}

class SharedTable : public Table {};
INSTANTIATE_TEST_SUITE_P(Postgres, SharedTable, ::testing::Values(true));

TEST_P(SharedTable, ADeletionWhoseReplyIsLostLeavesNoGhost) {
  ASSERT_THAT(Create("a"), IsOk());
  store_->lose_replies = true;
  EXPECT_THAT(table_->Delete("a"), Fails(Code::kUnavailable, "no reply"));
  store_->lose_replies = false;
  ASSERT_THAT(Checkpoint(), IsOk());
  EXPECT_THAT(table_->Describe("a"), Fails(Code::kNotFound, "a"));
}

TEST_P(SharedTable, ABusySessionIsHandedOverOnceItIsFreeAndDelaysNoOther) {
  for (const char* id : {"slow", "other"}) {
    ASSERT_THAT(Create(id), IsOk());
    TestPlant(id).Run(*this, 5);
  }
  const auto taker = Open();
  std::vector<Wanted> wanted;
  ASSERT_TRUE(Eventually([&] {
    for (const char* id : {"slow", "other"}) EXPECT_FALSE(taker->Acquire(id).value().has_value());
    wanted = store_->lease().TakeWanted(2, Clock::now(), {});
    return wanted.size() == 2;
  }));
  {
    const SlowCall call(table_->Find("slow").value());
    ASSERT_THAT(table_->checkpointer().HandOver(wanted), IsOk());
    EXPECT_TRUE(taker->Acquire("other").value().has_value());
    EXPECT_FALSE(taker->Acquire("slow").value().has_value());
  }
  EXPECT_TRUE(Eventually([&] { return taker->Acquire("slow").value().has_value(); }));
}

TEST_P(SharedTable, AStepCancelsAHandoverThatTheStoreHoldsUp) {
  ASSERT_THAT(Create("a"), IsOk());
  TestPlant plant("a");
  plant.Run(*this, 5);
  const auto other = Open();
  std::vector<Wanted> wanted;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_FALSE(other->Acquire("a").value().has_value());
    wanted = store_->lease().TakeWanted(1, Clock::now(), {});
    return !wanted.empty();
  }));
  store_->fault = [&] {
    std::jthread([&] { plant.Run(*this, 5); }).join();
    return absl::OkStatus();
  };
  ASSERT_THAT(table_->checkpointer().HandOver(wanted), IsOk());
  store_->fault = absl::OkStatus;
  EXPECT_FALSE(other->Acquire("a").value().has_value());

  std::optional<Hold> hold;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_THAT(table_->checkpointer().HandOver(wanted), IsOk());
    return (hold = other->Acquire("a").value()).has_value();
  }));
  v1::Snapshot snapshot;
  ASSERT_THAT(Unseal(other->Load("a", *hold).value().at(0), snapshot), IsOk());
  EXPECT_EQ(snapshot.last_response().sequence(), 10);
}

TEST(Snapshot, FieldsMustMatchTheControllerExactly) {
  const v1::Snapshot good = Session::Create(TestConfig()).value()->Save();
  const auto restore = [&](auto spoil) {
    v1::Snapshot snapshot = good;
    spoil(*snapshot.mutable_fields());
    return Session::Restore(snapshot).status();
  };
  EXPECT_THAT(restore([](auto&) {}), IsOk());
  EXPECT_THAT(restore([](auto& fields) { fields.RemoveLast(); }),
              Fails(Code::kDataLoss, "missing"));
  EXPECT_THAT(restore([](auto& fields) { fields.Add(); }), Fails(Code::kDataLoss, "left over"));
  for (int i = 0; i < good.fields_size(); ++i) {
    const auto out_of_range = [&](auto& fields) {
      fields[i].add_numbers(0);
      fields[i].set_integer(std::numeric_limits<std::int64_t>::min());
    };
    if (absl::StrContains(good.fields(i).name(), "random")) continue;  // Any bits are valid.
    EXPECT_THAT(restore(out_of_range), Fails(Code::kDataLoss, good.fields(i).name()));
  }
}

}  // namespace
}  // namespace wary
