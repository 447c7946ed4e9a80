// The rules of docs/api.md, against the real server. Each test starts its own, unless
// WARY_TEST_SERVER names one (with WARY_TEST_CA and WARY_TOKEN if it needs them).

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <future>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/files.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::SizeIs;

class Api : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const std::string& id : ids_) client_.DeleteSession(id).IgnoreError();
    if (server_.pid() != 0) EXPECT_EQ(server_.Stop(), 0) << server_.Log();
  }

  Client Connect() {
    if (const char* address = std::getenv("WARY_TEST_SERVER")) {
      const char* ca = std::getenv("WARY_TEST_CA");
      return Client::Connect({.server = address, .tls_ca_file = ca ? ca : ""}).value();
    }
    if (server_.pid() == 0) EXPECT_THAT(server_.Start(), IsOk());
    return server_.Connect();
  }

  std::string Keep(const absl::StatusOr<v1::Session>& session) {
    return ids_.emplace_back(session.value().session_id());
  }
  std::string Create(const v1::SessionConfig& config = TestConfig()) {
    return Keep(client_.CreateSession("", config));
  }
  std::string Export(const std::string& id) { return client_.ExportSession(id).value(); }

  ServerProcess server_;
  std::vector<std::string> ids_;
  Client client_ = Connect();
};

v1::EvaluateRequest Points(const std::string& id, int count, std::span<const double> state) {
  v1::EvaluateRequest request;
  request.set_session_id(id);
  for (int i = 0; i < count; ++i) Assign(state, request.add_points()->mutable_state());
  return request;
}

TEST_F(Api, CreateFillsInDefaultsAndDeleteRemoves) {
  const v1::Session session = client_.GetSession(Create()).value();
  EXPECT_EQ(session.config().states(1).name(), "x2");
  EXPECT_EQ(session.config().actions(0).scale(), kTestLimit / 2);
  EXPECT_EQ(session.config().discount(), 1);
  EXPECT_EQ(session.config().method(), v1::METHOD_PROBABILISTIC);
  EXPECT_EQ(session.config().approximator(), v1::APPROXIMATOR_LINEAR);
  EXPECT_EQ(session.sequence(), 0);

  const std::string& id = session.session_id();
  EXPECT_THAT(client_.CreateSession(id, TestConfig()), Fails(Code::kAlreadyExists, id));
  EXPECT_THAT(client_.DeleteSession(id), IsOk());
  EXPECT_THAT(client_.DeleteSession(id), Fails(Code::kNotFound, id));
  EXPECT_THAT(client_.GetSession(id), Fails(Code::kNotFound, id));
  EXPECT_THAT(client_.Step(TestPlant(id).request()), Fails(Code::kNotFound, id));
  EXPECT_THAT(client_.Evaluate(Points(id, 0, {})), Fails(Code::kNotFound, id));
}

TEST_F(Api, ABadConfigCreatesNothing) {
  const auto refusal = [&](auto spoil) {
    v1::SessionConfig config = TestConfig();
    spoil(config);
    return client_.CreateSession("never", config);
  };
  const auto invalid = [](const char* words) { return Fails(Code::kInvalidArgument, words); };
  EXPECT_THAT(client_.CreateSession("never", {}), invalid("states has 0"));
  EXPECT_THAT(client_.CreateSession("never", TestConfig(false, 5000)), invalid("1 to 64"));
  EXPECT_THAT(refusal([](auto& c) { c.mutable_states(0)->set_scale(NAN); }),
              invalid("scale is nan"));
  EXPECT_THAT(refusal([](auto& c) { c.mutable_states(0)->set_name("u1"); }), invalid("duplicate"));
  EXPECT_THAT(refusal([](auto& c) { c.add_action_cost(-1); }), invalid("positive definite"));
  EXPECT_THAT(refusal([](auto& c) { c.set_method(v1::Method(9)); }), invalid("method is 9"));
  EXPECT_THAT(client_.GetSession("never"), Fails(Code::kNotFound, "never"));
}

TEST_F(Api, NamesAreJustNames) {
  for (const std::string id : {"../x", "'; --", "\"; DROP TABLE sessions", "%s%n", "Öfen 1"}) {
    EXPECT_EQ(Keep(client_.CreateSession(id, TestConfig())), id);
    EXPECT_THAT(client_.Step(TestPlant(id).request()), IsOk());
  }
  EXPECT_THAT(client_.CreateSession("a\nb", TestConfig()),
              Fails(Code::kInvalidArgument, "control"));
  EXPECT_THAT(client_.CreateSession(std::string(129, 'a'), TestConfig()),
              Fails(Code::kInvalidArgument, "128"));
  EXPECT_THAT(client_.CreateSession("\xD6l", TestConfig()), Fails(Code::kInvalidArgument, "UTF-8"));
  EXPECT_THAT(client_.GetSession(""), Fails(Code::kInvalidArgument, "session_id"));
}

TEST_F(Api, ListsEverySessionOnceInOrderAcrossPages) {
  for (int i = 0; i < 105; ++i)
    Keep(client_.CreateSession(absl::StrCat("listed-", 100 + i), TestConfig()));
  TestPlant(ids_[0]).Run(client_, 3);
  std::vector<std::string> listed;
  const auto summaries = client_.ListSessions().value();
  for (const v1::SessionSummary& summary : summaries) {
    if (!absl::StartsWith(summary.session_id(), "listed-")) continue;
    EXPECT_EQ(summary.sequence(), listed.empty() ? 3 : 0);
    EXPECT_EQ(summary.state_count(), 2);
    listed.push_back(summary.session_id());
  }
  EXPECT_EQ(listed, ids_);
}

TEST_F(Api, AReplyCarriesItsUncertainty) {
  TestPlant plant(Create());
  plant.Run(client_, 300);
  plant.request().set_full_covariances(true);
  const v1::StepResponse reply = client_.Step(plant.request()).value();
  EXPECT_EQ(reply.sequence(), 301);
  EXPECT_NE(reply.status(), v1::CONDITION_UNSPECIFIED);
  EXPECT_THAT(reply.action_stddev(), SizeIs(1));
  ASSERT_THAT(reply.noise_covariance(), SizeIs(4));
  for (int i = 0; i < 2; ++i) {
    EXPECT_NEAR(reply.predicted_state(i), 0.7 * plant.state()[i] + 0.4 * reply.action(0), 0.1);
    EXPECT_LT(reply.predicted_lower(i), reply.predicted_state(i));
    EXPECT_GT(reply.predicted_upper(i), reply.predicted_state(i));
    EXPECT_NEAR(reply.noise_stddev(i), 0.1, 0.04);
    EXPECT_LT(reply.model_stddev(i), reply.noise_stddev(i));
    EXPECT_NEAR(std::sqrt(reply.noise_covariance(3 * i)), reply.noise_stddev(i), 1e-12);
  }
}

TEST_F(Api, TheLastRequestAgainGetsTheSameReplyAndLearnsNothing) {
  TestPlant plant(Create());
  plant.Run(client_, 20);
  v1::StepRequest request = plant.request();
  const std::string reply = client_.Step(request).value().SerializeAsString();
  const std::string before = Export(request.session_id());
  EXPECT_EQ(client_.Step(request).value().SerializeAsString(), reply);
  EXPECT_EQ(client_.OpenStream()->Step(request).value().SerializeAsString(), reply);

  request.set_state(0, 0.25);
  EXPECT_THAT(client_.Step(request), Fails(Code::kFailedPrecondition, "different request"));
  request.set_sequence(20);
  EXPECT_THAT(client_.Step(request), Fails(Code::kFailedPrecondition, "is at 21"));
  request.set_sequence(0);
  EXPECT_THAT(client_.Step(request), Fails(Code::kInvalidArgument, "starts at 1"));
  EXPECT_TRUE(Export(request.session_id()) == before);
}

TEST_F(Api, NothingIsLearnedAcrossAGap) {
  const std::string id = Create();
  TestPlant plant(id);
  plant.Run(client_, 300);
  // What is predicted at a fixed point, after a step that jumps ahead and reads `value`.
  const auto prediction_after = [&](int jump, double value) {
    v1::StepRequest request = plant.request();
    request.set_session_id(Keep(client_.CloneSession(id, "")));
    request.set_sequence(request.sequence() + jump);
    request.set_state(0, request.state(0) + value);
    EXPECT_THAT(client_.Step(request), IsOk());
    // A model of this age is solved only every few steps. These teach it nothing.
    request.set_episode_start(true);
    for (int step = 0; step < 20; ++step) {
      request.set_sequence(request.sequence() + 1);
      EXPECT_THAT(client_.Step(request), IsOk());
    }
    v1::EvaluateRequest point = Points(request.session_id(), 1, std::vector{0.5, 0.5});
    point.mutable_points(0)->add_action(0.1);
    return client_.Evaluate(point).value().results(0).predicted_state(0);
  };
  EXPECT_NE(prediction_after(0, 0.05), prediction_after(0, -0.05));
  EXPECT_EQ(prediction_after(5, 0.05), prediction_after(5, -0.05));
}

TEST_F(Api, ARefusedStepChangesNothingAndTheStreamLivesOn) {
  TestPlant plant(Create());
  const auto stream = client_.OpenStream();
  plant.Run(*stream, 10);
  const std::string before = Export(ids_[0]);
  const auto expect_refusal = [&](const char* words, auto spoil) {
    v1::StepRequest request = plant.request();
    Assign(std::vector{1.0, 1.0}, request.mutable_setpoint());
    spoil(request);
    EXPECT_THAT(stream->Step(request), Fails(Code::kInvalidArgument, words));
    EXPECT_THAT(client_.Step(request), Fails(Code::kInvalidArgument, words));
  };
  expect_refusal("state[1] (x2) is nan", [](auto& r) { r.set_state(1, NAN); });
  expect_refusal("state[0] (x1) is -inf", [](auto& r) { r.set_state(0, -INFINITY); });
  expect_refusal("state has 3", [](auto& r) { r.add_state(0); });
  expect_refusal("state has 0", [](auto& r) { r.clear_state(); });
  expect_refusal("applied_action[0] (u1) is inf", [](auto& r) { r.add_applied_action(INFINITY); });
  expect_refusal("setpoint has 3", [](auto& r) { r.add_setpoint(0); });
  expect_refusal("setpoint[1] is nan", [](auto& r) { r.set_setpoint(1, NAN); });
  EXPECT_THAT(stream->Step(TestPlant("nobody").request()), Fails(Code::kNotFound, "nobody"));
  EXPECT_TRUE(Export(ids_[0]) == before);
  EXPECT_EQ(stream->Step(plant.request()).value().sequence(), 11);
}

TEST_F(Api, ActionsKeepTheirLimitsWhateverTheState) {
  for (const bool ranges : {false, true}) {
    TestPlant plant(Create(TestConfig(ranges)));
    std::optional<double> last;
    for (int i = 0; i < 120; ++i) {
      if (i % 4 == 3) plant.request().set_state(i % 2, std::pow(-10.0, i / 12));
      const v1::StepResponse reply = client_.Step(plant.request()).value();
      EXPECT_LE(std::abs(reply.action(0)), kTestLimit);
      EXPECT_LE(std::abs(reply.action(0) - last.value_or(reply.action(0))), kTestRate + 1e-12);
      last = reply.action(0);
      plant.Apply(reply.action());
    }
  }
}

TEST_F(Api, ConcurrentSessionsEqualTheirSoloRuns) {
  constexpr int kSessions = 6;
  constexpr int kSteps = 100;
  const auto config = [](int i) {
    v1::SessionConfig made = TestConfig(i % 3 == 0);
    made.set_seed(i);
    return made;
  };
  std::vector<std::string> solo;
  solo.reserve(kSessions);
  for (int i = 0; i < kSessions; ++i)
    solo.push_back(TestPlant(Create(config(i))).Run(client_, kSteps));
  EXPECT_TRUE(solo[1] != solo[2]) << "the seed must matter";

  std::vector<std::future<std::string>> runs;
  runs.reserve(kSessions);
  for (int i = 0; i < kSessions; ++i) {
    runs.push_back(std::async(std::launch::async, [id = Create(config(i)), client = Connect()] {
      return TestPlant(id).Run(*client.OpenStream(), kSteps);
    }));
  }
  // Looking at a session must not change it either.
  for (const std::string& id : std::span(ids_).subspan(kSessions)) {
    EXPECT_THAT(client_.GetSession(id), IsOk());
    EXPECT_THAT(client_.Evaluate(Points(id, 2, std::vector{1.0, -1.0})), IsOk());
  }
  for (int i = 0; i < kSessions; ++i) EXPECT_TRUE(runs[i].get() == solo[i]) << i;
}

TEST_F(Api, OneStreamAnswersManySessionsInOrder) {
  const auto stream = client_.OpenStream();
  const absl::Time deadline = absl::Now() + absl::Seconds(60);
  const std::vector<std::string> ids = {Create(TestConfig(true)), "nobody", Create()};
  for (int i = 0; i < 30; ++i) {
    v1::StepRequest request = TestPlant(ids[i % 3]).request();
    request.set_sequence(i + 1);
    ASSERT_THAT(stream->Send(request, deadline), IsOk());
  }
  for (int i = 0; i < 30; ++i) {
    v1::StepResponse reply;
    ASSERT_THAT(stream->Receive(reply, deadline), IsOk());
    EXPECT_EQ(reply.sequence(), i + 1);
    EXPECT_EQ(reply.error().code(), i % 3 == 1 ? static_cast<int>(Code::kNotFound) : 0);
    EXPECT_EQ(reply.action_size(), i % 3 == 1 ? 0 : 1);
  }
}

TEST_F(Api, TheNewestStreamToStepASessionOwnsIt) {
  const std::string id = Create();
  TestPlant plant(id);
  const auto first = client_.OpenStream(false, id);
  plant.Run(*first, 3);
  auto second = Connect().OpenStream(false, id);
  v1::StepRequest bad = plant.request();
  bad.clear_state();
  EXPECT_THAT(second->Step(bad), Fails(Code::kInvalidArgument, "state"));
  plant.Run(*first, 1);  // A refusal took nothing over.

  plant.Run(*second, 3);
  EXPECT_THAT(first->Step(plant.request()), Fails(Code::kAborted, "taken over"));
  second.reset();
  EXPECT_THAT(first->Step(plant.request()), Fails(Code::kAborted, "taken over"));
  EXPECT_THAT(first->Step(TestPlant(Create()).request()), IsOk());
  EXPECT_THAT(client_.OpenStream(false, id)->Step(plant.request()), IsOk());

  ASSERT_THAT(client_.DeleteSession(id), IsOk());
  ASSERT_THAT(client_.CreateSession(id, TestConfig()), IsOk());
  EXPECT_THAT(first->Step(TestPlant(id).request()), IsOk());
}

TEST_F(Api, AStragglerCannotTakeASessionBack) {
  TestPlant plant(Create());
  const auto old_stream = client_.OpenStream();
  ASSERT_THAT(old_stream->Step(TestPlant(Create()).request()), IsOk());
  const auto new_stream = client_.OpenStream();
  const v1::StepRequest request = plant.request();
  plant.Run(*new_stream, 1);
  EXPECT_THAT(old_stream->Step(request), IsOk());
  EXPECT_THAT(new_stream->Step(plant.request()), IsOk());
}

// x1' = 0.5 x1 + 0.3 x2 and x2' = 0.6 x2 + u. Two states tell row-major from column-major.
TEST_F(Api, GainsAreUEqualsKxCostsHaveNoHalfAndMatricesAreRowMajor) {
  v1::SessionConfig config;
  config.add_states();
  config.add_states();
  config.add_actions()->set_target(0);
  v1::StepRequest request;
  request.set_session_id(Create(config));
  std::mt19937_64 random(1);
  std::normal_distribution<double> noise;
  std::vector<double> x = {0, 0};
  const auto stream = client_.OpenStream();
  for (int i = 1; i <= 3000; ++i) {
    request.set_sequence(i);
    Assign(x, request.mutable_state());
    const double u = stream->Step(request).value().action(0);
    x = {0.5 * x[0] + 0.3 * x[1] + noise(random), 0.6 * x[1] + u + noise(random)};
  }
  double m11 = 0, m12 = 0, m22 = 0, k1 = 0, k2 = 0;  // Riccati's recursion, by hand.
  for (int i = 0; i < 200; ++i) {
    k1 = -0.5 * m12 / (1 + m22);
    k2 = -(0.3 * m12 + 0.6 * m22) / (1 + m22);
    std::tie(m11, m12, m22) = std::tuple(
        1 + 0.25 * m11 - k1 * k1 * (1 + m22), 0.15 * m11 + 0.3 * m12 - k1 * k2 * (1 + m22),
        1 + 0.09 * m11 + 0.36 * m12 + 0.36 * m22 - k2 * k2 * (1 + m22));
  }
  const auto near = [](double value) { return DoubleNear(value, 0.12); };
  const v1::Report report = client_.GetSession(request.session_id()).value().report();
  EXPECT_THAT(report.model().state_matrix(), ElementsAre(near(0.5), near(0.3), near(0), near(0.6)));
  EXPECT_THAT(report.gain(), ElementsAre(near(k1), near(k2)));
  EXPECT_GT(report.stability_margin(), 0);
  const auto costate = [&](double x1) {
    return client_.Evaluate(Points(request.session_id(), 1, std::vector{x1, 0.0}))
        .value()
        .results(0)
        .costate(0);
  };
  EXPECT_NEAR((costate(1) - costate(-1)) / 2, 2 * m11, 0.3);
}

TEST_F(Api, EvaluateChangesNothingAndNamesABadPoint) {
  const std::string id = Create();
  TestPlant(id).Run(client_, 50);
  const std::string before = Export(id);
  v1::EvaluateRequest request = Points(id, 2000, std::vector{1.0, 0.5});
  const v1::EvaluateResponse many = client_.Evaluate(request).value();
  const v1::EvaluateResponse one = client_.Evaluate(Points(id, 1, std::vector{1.0, 0.5})).value();
  ASSERT_THAT(many.results(), SizeIs(2000));
  EXPECT_THAT(one.results(0).costate(), SizeIs(2));
  EXPECT_EQ(many.results(1999).SerializeAsString(), one.results(0).SerializeAsString());

  request.mutable_points(7)->set_state(1, NAN);
  EXPECT_THAT(client_.Evaluate(request),
              Fails(Code::kInvalidArgument, "points[7].state[1] (x2) is nan"));
  EXPECT_THAT(client_.Evaluate(Points(id, 100'001, {})),
              Fails(Code::kInvalidArgument, "at most 100000"));
  EXPECT_TRUE(Export(id) == before);
}

TEST_F(Api, AnUpdateIsAppliedWholeOrNotAtAll) {
  TestPlant plant(Create());
  plant.Run(client_, 10);
  v1::UpdateSessionRequest update;
  update.set_session_id(ids_[0]);
  update.set_mode(v1::MODE_FROZEN);
  auto& change = *update.add_signals();
  change.set_name("u1");
  change.set_max(-3);
  const std::string before = Export(ids_[0]);
  EXPECT_THAT(client_.UpdateSession(update), Fails(Code::kInvalidArgument, "actions[0].max is -3"));
  EXPECT_TRUE(Export(ids_[0]) == before);

  change.set_max(-1.5);
  EXPECT_EQ(client_.UpdateSession(update).value().config().mode(), v1::MODE_FROZEN);
  EXPECT_LE(client_.Step(plant.request()).value().action(0), -1.5);
}

TEST_F(Api, ClonesAndImportsContinueBitForBit) {
  for (const bool ranges : {false, true}) {
    const std::string id = Create(TestConfig(ranges));
    TestPlant plant(id);
    Assign(std::vector{0.5, 0.5}, plant.request().mutable_setpoint());
    plant.Run(client_, 60);
    const std::vector<std::string> copies = {Keep(client_.CloneSession(id, "")),
                                             Keep(client_.ImportSession("", Export(id)))};
    const std::string expected = TestPlant(plant).Run(client_, 60);
    for (const std::string& copy : copies) {
      plant.request().set_session_id(copy);
      EXPECT_TRUE(TestPlant(plant).Run(client_, 60) == expected) << ranges;
    }
    EXPECT_THAT(client_.ImportSession(id, Export(copies[0])), Fails(Code::kAlreadyExists, id));
  }
}

TEST_F(Api, TheLargestSessionsCanBeExportedAndImported) {
  for (v1::SessionConfig config : {TestConfig(false, kMaxStates, kMaxActions),
                                   TestConfig(true, kMaxRbfStates, kMaxRbfActions)}) {
    config.set_delay_steps(kMaxDelaySteps);
    const std::string id = Create(config);
    TestPlant(id, 1, config.states_size()).Run(client_, 2);
    const std::string snapshot = Export(id);
    EXPECT_LT(snapshot.size(), kMaxSnapshotBytes / 2);
    EXPECT_TRUE(Export(Keep(client_.ImportSession("", snapshot))) == snapshot);
  }
}

TEST_F(Api, ABadSnapshotImportsNothing) {
  const std::string good = Export(Create());
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  std::string newer = good;
  newer[4] = 3;
  EXPECT_THAT(client_.ImportSession("never", flipped), Fails(Code::kDataLoss, "checksum"));
  EXPECT_THAT(client_.ImportSession("never", good.substr(0, 100)),
              Fails(Code::kDataLoss, "checksum"));
  EXPECT_THAT(client_.ImportSession("never", ""), Fails(Code::kDataLoss, "not a Wary snapshot"));
  EXPECT_THAT(client_.ImportSession("never", newer), Fails(Code::kFailedPrecondition, "format 3"));
  EXPECT_THAT(client_.GetSession("never"), Fails(Code::kNotFound, "never"));
}

}  // namespace
}  // namespace wary
