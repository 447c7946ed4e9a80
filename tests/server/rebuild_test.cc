// Sessions that this build stored, in the hands of another.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <limits>

#include "absl/strings/str_cat.h"
#include "client/plants/rollout.h"
#include "proto/convert.h"
#include "server/sessions/session.h"
#include "tests/server/other_build.h"
#include "tests/support/cluster.h"
#include "tests/support/loop.h"
#include "tests/support/running_plant.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

// By way of the stored message.
void RebuildFromRecord(std::unique_ptr<Controller>& controller) {
  v1::Snapshot snapshot;
  SaveCache(*controller, snapshot);
  SaveRecord(*controller, snapshot);
  controller = RestoreController(WithoutCache(snapshot)).value().controller;
}

TEST(Rebuild, ALinearSessionLearnsAsWellIfItIsRebuiltAgainAndAgain) {
  for (const char* name : {"noisy-actuator", "random-4x2", "reversal"}) {
    Loop kept(PlantNamed(name));
    Loop rebuilt(PlantNamed(name));
    for (const int steps : {0, 1, 10, 100, 900, 3000, 3000}) {
      kept.Run(steps + 1);
      rebuilt.Run(steps + 1);
      RebuildFromRecord(rebuilt.controller);
    }
    EXPECT_LE(rebuilt.CostRatio(), 1.02 * kept.CostRatio()) << name;
  }
}

TEST(Rebuild, AMatureModelKeepsTheEvidenceOfStepsThatItNoLongerHas) {
  Loop loop(PlantNamed("random-4x2"));
  loop.Run(12'000);
  const Answer before = loop.Ask(loop.simulation.Observe());
  loop.simulation.Step(before.action);
  const std::vector<double> state = {0.1, 0.2, -0.1, 0.3};
  const std::vector<double> action = {0.2, -0.2};
  const double ignorance = loop.controller->Evaluate(state, action).value().model_stddev[0];
  const Record record = loop.controller->MakeRecord();
  ASSERT_TRUE(record.affine && record.affine->steps_dropped);
  RebuildFromRecord(loop.controller);
  loop.Run(2000);
  EXPECT_LT(loop.controller->Evaluate(state, action).value().model_stddev[0], ignorance);
}

TEST(Rebuild, AnRbfSessionKeepsItsPolicyAndItsNoise) {
  for (const char* name : {"drag-pendulum", "cart-pole-swing-up"}) {
    Loop loop(PlantNamed(name));
    loop.Run(600);
    const auto cost = [&] {
      const auto policy = [&](std::vector<Vector> states) {
        for (Vector& x : states) x = ToVector(loop.controller->Evaluate(Flatten(x), {})->action);
        return states;
      };
      return MeanCost(
          RollOut(loop.plant, policy, TestStarts(loop.plant, 4), loop.plant.episode_steps).value());
    };
    const std::vector<double> rest(loop.plant.config.states.size());
    const auto noise = [&](double action) {
      return loop.controller->Evaluate(rest, {&action, 1}).value().noise_stddev[1];
    };
    const std::array<double, 3> before = {cost(), noise(0), noise(2)};
    RebuildFromRecord(loop.controller);
    EXPECT_EQ(loop.controller->MakeReport().model_kind, ModelKind::kRbf) << name;
    EXPECT_LE(cost(), 1.03 * before[0]) << name;
    EXPECT_NEAR(std::log(noise(0) / before[1]), 0, 0.4) << name;
    EXPECT_NEAR(std::log(noise(2) / before[2]), 0, 0.4) << name;
  }
}

// Each step that the record retains, as (x, u, x').
std::vector<std::array<double, 3>> RetainedSteps(const v1::Record& record) {
  std::vector<std::array<double, 3>> steps;
  for (const v1::Record::Run& run : record.runs()) {
    for (int k = 0; k < run.actions_size(); ++k) {
      steps.push_back({run.states(k), run.actions(k), run.states(k + 1)});
    }
  }
  return steps;
}

TEST(Rebuild, AJournalReplayedWithOtherProbesTeachesOnlyStepsThatHappened) {
  v1::SessionConfig config = TestConfig(/*ranges=*/false, /*states=*/1);
  config.mutable_states(0)->set_target(1);
  config.mutable_states(0)->set_scale(3);
  const auto original = Session::Create(config).value();
  v1::Snapshot snapshot = WithoutCache(original->Save());
  snapshot.mutable_config()->set_seed(7);

  TestPlant plant("", 1, 1);
  std::vector<std::array<double, 3>> happened;
  std::string entries;
  v1::StepRequest last;
  for (int step = 0; step < 60; ++step) {
    ASSERT_THAT(original->Step(last = plant.request()), IsOk());
    entries += original->journal_entry();
    plant.Apply(Parsed(original->reply()).action());
    happened.push_back({last.state(0), Parsed(original->reply()).action(0), plant.state()[0]});
  }
  v1::Journal journal;
  ASSERT_TRUE(journal.ParseFromString(entries));
  const auto other = Session::Restore(snapshot).value();
  const auto unguided = Session::Restore(snapshot).value();
  for (const v1::StepRequest& step : journal.steps()) ASSERT_THAT(unguided->Step(step), IsOk());
  ASSERT_GT(std::abs(Parsed(unguided->reply()).action(0) - happened.back()[1]), 1e-3);

  EXPECT_EQ(other->Replay({&journal, 1}).value(), 0);
  ASSERT_THAT(other->Step(last), IsOk());
  EXPECT_EQ(Parsed(other->reply()).action(0), happened.back()[1]) << "A retry gets what was sent.";
  ASSERT_THAT(other->Step(plant.request()), IsOk());
  const auto learned = RetainedSteps(other->Save().record());
  ASSERT_EQ(learned.size(), happened.size());
  for (std::size_t k = 0; k < learned.size(); ++k) {
    EXPECT_THAT(learned[k], ::testing::Pointwise(::testing::DoubleNear(1e-5), happened[k])) << k;
  }
}

TEST(Rebuild, ADamagedRecordOrJournalIsRefusedByName) {
  const v1::Snapshot sound = WithoutCache(Session::Create(TestConfig()).value()->Save());
  const auto restore = [&](void (*spoil)(v1::Record&)) {
    v1::Snapshot snapshot = sound;
    spoil(*snapshot.mutable_record());
    return Session::Restore(snapshot);
  };
  EXPECT_THAT(restore([](v1::Record& r) { r.mutable_regulator()->add_gain(1); }),
              Fails(Code::kDataLoss, "regulator.gain"));
  EXPECT_THAT(restore([](v1::Record& r) { r.mutable_affine()->set_weights(0, NAN); }),
              Fails(Code::kDataLoss, "affine.weights"));
  EXPECT_THAT(restore([](v1::Record& r) { r.add_runs()->add_actions(1); }),
              Fails(Code::kDataLoss, "runs"));
  EXPECT_THAT(restore([](v1::Record& r) { r.clear_affine(); }), Fails(Code::kDataLoss, "affine"));
  EXPECT_THAT(restore([](v1::Record& r) { r.clear_hints(); }), IsOk());

  v1::Journal journal;
  *journal.add_steps() = TestPlant("").request();
  journal.add_actions(std::numeric_limits<double>::infinity());
  EXPECT_THAT(Session::Restore(sound).value()->Replay({&journal, 1}),
              Fails(Code::kDataLoss, "journal"));
}

using Field = google::protobuf::FieldDescriptor;

// Calls `visit` on each numeric field of the message and of the first of each of its parts.
void ForEachNumber(google::protobuf::Message& message,
                   absl::FunctionRef<void(google::protobuf::Message&, const Field*)> visit) {
  std::vector<const Field*> fields;
  const auto& access = *message.GetReflection();
  access.ListFields(message, &fields);
  for (const Field* field : fields) {
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      ForEachNumber(field->is_repeated() ? *access.MutableRepeatedMessage(&message, field, 0)
                                         : *access.MutableMessage(&message, field),
                    visit);
    } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE ||
               field->cpp_type() == Field::CPPTYPE_INT64) {
      visit(message, field);
    }
  }
}

void SetAll(google::protobuf::Message& message, const Field* field, double value) {
  const auto& access = *message.GetReflection();
  if (field->cpp_type() == Field::CPPTYPE_INT64) {
    access.SetInt64(&message, field, value > 0 ? kMaxCount : 0);
  } else if (!field->is_repeated()) {
    access.SetDouble(&message, field, value);
  }
  for (int k = 0; field->is_repeated() && k < access.FieldSize(message, field); ++k) {
    access.SetRepeatedDouble(&message, field, k, value);
  }
}

void ExpectRefusedOrWithinLimits(const v1::Snapshot& snapshot, TestPlant plant) {
  const auto session = Session::Restore(snapshot);
  if (!session.ok()) {
    EXPECT_EQ(session.status().code(), Code::kDataLoss);
    return;
  }
  for (int step = 0; step < 2; ++step) {
    ASSERT_THAT((*session)->Step(plant.request()), IsOk());
    const v1::StepResponse reply = Parsed((*session)->reply());
    EXPECT_LE(std::abs(reply.action(0)), kTestLimit);
    plant.Apply(reply.action());
  }
}

TEST(Rebuild, ARecordWithWildNumbersIsRefusedOrKeepsTheLimits) {
  for (const int states : {1, 3}) {
    v1::SessionConfig config = TestConfig(/*ranges=*/true, states);
    config.mutable_states(0)->set_periodic(true);
    const auto original = Session::Create(config).value();
    TestPlant plant("", 1, states);
    for (int step = 0; step < 12; ++step) {
      ASSERT_THAT(original->Step(plant.request()), IsOk());
      plant.Apply(Parsed(original->reply()).action());
    }
    v1::Snapshot snapshot = WithoutCache(original->Save());
    snapshot.mutable_record()->mutable_radial()->set_answers(states == 3);
    ForEachNumber(*snapshot.mutable_record(), [&](auto& part, const Field* field) {
      SCOPED_TRACE(std::string(field->full_name()));
      const std::unique_ptr<google::protobuf::Message> sound(part.New());
      for (const double value : {0.0, -1e90, 1e90, 1e300}) {
        sound->CopyFrom(part);
        SetAll(part, field, value);
        ExpectRefusedOrWithinLimits(snapshot, plant);
        part.GetReflection()->SwapFields(&part, sound.get(), {field});
      }
    });
  }
}

TEST(Rebuild, RepliesDoNotDependOnWhenTheSessionIsOpenedOrLookedAt) {
  const TempDir directory;
  const std::string other = OtherServer(directory);
  const auto replies = [&](bool look_first) {
    ServerProcess server;
    EXPECT_THAT(server.Start(), IsOk());
    const Client before = server.Connect();
    EXPECT_THAT(before.CreateSession("a", TestConfig(/*ranges=*/true)), IsOk());
    TestPlant plant("a");
    plant.Run(before, 80);
    EXPECT_EQ(server.Stop(), 0);
    server.set_program(other);
    EXPECT_THAT(server.Start(), IsOk());
    if (look_first) {
      EXPECT_THAT(server.Connect().ExportSession("a"), IsOk());
      EXPECT_EQ(server.Stop(), 0);
      EXPECT_THAT(server.Start(), IsOk());
    }
    const Client after = server.Connect();
    std::string answers = plant.Run(after, 40);
    EXPECT_THAT(server.Log(), ::testing::HasSubstr("event=session_rebuilt"));
    return answers;
  };
  EXPECT_TRUE(replies(false) == replies(true));
}

TEST(PostgresRollingUpdate, LosesNoSessionAndNoStepBetweenTwoBuilds) {
  const TempDir directory;
  const std::string other = OtherServer(directory);
  Cluster cluster({"--drain_seconds=1", "--lease_seconds=10"});
  std::deque<RunningPlant> plants;
  for (int i = 0; i < 6; ++i) plants.emplace_back(cluster.Connect(), i, absl::Milliseconds(100));
  const auto all_answered = [&] {
    const absl::Time now = absl::Now();
    return Eventually([&] {
      return std::ranges::all_of(plants, [&](RunningPlant& plant) {
        return plant.AnsweredAfter(now) != absl::InfiniteFuture();
      });
    });
  };
  for (int replica = 0; replica < Cluster::kReplicas; ++replica) {
    ASSERT_TRUE(all_answered()) << cluster.Logs();
    EXPECT_EQ(cluster.replica(replica).Stop(), 0);
    cluster.replica(replica).set_program(other);
    cluster.Restart(replica);
  }
  ASSERT_TRUE(all_answered()) << cluster.Logs();
  for (RunningPlant& plant : plants) {
    EXPECT_THAT(cluster.Logs(),
                ::testing::HasSubstr(absl::StrCat("session_rebuilt session=\"", plant.id(), "\"")));
    const std::size_t answered = plant.answers();
    absl::StatusOr<v1::Session> session;
    ASSERT_TRUE(
        Eventually([&] { return (session = cluster.Connect().GetSession(plant.id())).ok(); }));
    EXPECT_GE(session->report().steps(), answered) << plant.id();
  }
}

}  // namespace
}  // namespace wary
