// Limits, bands, prices, disturbances and previews on their way through a real server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <functional>
#include <random>

#include "client/control_loop.h"
#include "core/controller.h"
#include "proto/convert.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tank.h"

namespace wary {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;

class LookaheadTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(server_.Start(), IsOk());
    ASSERT_THAT(client_.emplace(server_.Connect()).CreateSession("s", ToProto(Tank::MakeConfig())),
                IsOk());
  }

  const Client& client() const { return *client_; }  // NOLINT(bugprone-unchecked-optional-access)

  void Restart(int signal) {
    server_.Stop(signal);
    ASSERT_THAT(server_.Start(), IsOk());
    client_.emplace(server_.Connect());
  }

  absl::StatusOr<v1::Session> Update(const std::string& name,
                                     void (v1::UpdateSessionRequest::SignalChange::*set)(double),
                                     double value) {
    v1::UpdateSessionRequest update;
    update.set_session_id("s");
    update.add_signals()->set_name(name);
    std::invoke(set, *update.mutable_signals(0), value);
    return client().UpdateSession(update);
  }

  using Change = v1::UpdateSessionRequest::SignalChange;

  ServerProcess server_;
  std::optional<Client> client_;
  Tank tank_{"s"};
};

TEST_F(LookaheadTest, TheConfigComesBackAndEachPartCanBeUpdated) {
  const v1::SessionConfig config = client().GetSession("s")->config();
  EXPECT_EQ(config.states(0).limit_min(), -3);
  EXPECT_EQ(config.states(0).limit_max(), Tank::kLimit);
  EXPECT_EQ(config.states(1).band_min(), -0.5);
  EXPECT_EQ(config.states(1).band_max(), 0.5);
  EXPECT_EQ(config.actions(1).price(), 0.1);
  EXPECT_EQ(config.disturbances(0).name(), "inflow");
  EXPECT_EQ(config.disturbances(0).scale(), 0.5);
  EXPECT_EQ(config.risk(), 0.01);

  const std::uint32_t digest = tank_.Step(client()).signals_digest();
  EXPECT_EQ(Update("level", &Change::set_limit_min, -2)->config().states(0).limit_min(), -2);
  EXPECT_NE(tank_.Step(client()).signals_digest(), digest);
  EXPECT_EQ(Update("heat", &Change::set_band_min, -1)->config().states(1).band_min(), -1);
  EXPECT_EQ(Update("heat", &Change::set_band_max, 2)->config().states(1).band_max(), 2);
  EXPECT_EQ(Update("burner", &Change::set_price, 3)->config().actions(1).price(), 3);
  v1::UpdateSessionRequest update;
  update.set_session_id("s");
  update.set_risk(0.05);
  EXPECT_EQ(client().UpdateSession(update)->config().risk(), 0.05);

  EXPECT_FALSE(
      Update("level", &Change::set_limit_min, -HUGE_VAL)->config().states(0).has_limit_min());
  EXPECT_EQ(tank_.Step(client()).limit_risk_size(), 2);
  EXPECT_FALSE(
      Update("level", &Change::set_limit_max, HUGE_VAL)->config().states(0).has_limit_max());
  EXPECT_THAT(tank_.Step(client()).limit_risk(), IsEmpty());
}

// The oracle is the library, called with no conversion at all.
TEST_F(LookaheadTest, EveryCallAnswersAsTheLibraryDoes) {
  const auto library = Controller::Create(Tank::MakeConfig()).value();
  const auto stream = client().OpenStream();
  for (int k = 0; k < 300; ++k) {
    ASSERT_THAT(library->Step(tank_.Observe()), IsOk());
    v1::StepBatchRequest batch;
    const v1::StepRequest& request = *batch.add_steps() = tank_.Request();
    v1::StepBatchResponse results;
    if (k % 3 == 0) {
      ASSERT_THAT(client().StepBatch(batch, results), IsOk());
    } else {
      *results.add_results() =
          (k % 3 == 1 ? client().Step(request) : stream->Step(request)).value();
    }
    const v1::StepResponse& reply = results.results(0);
    ASSERT_THAT(reply.action(), ElementsAreArray(library->answer().action)) << k;
    ASSERT_THAT(reply.limit_risk(), ElementsAreArray(library->answer().limit_risk)) << k;
    tank_.Apply(View(reply.action()));
  }

  const std::vector<double> state = {0.95, 0};
  const std::vector<double> inflow = {2};
  v1::EvaluateRequest points;
  points.set_session_id("s");
  for (const int count : {1, 400}) {  // In place, and on a copy.
    while (points.points_size() < count) {
      v1::EvaluateRequest::Point& point = *points.add_points();
      Assign(state, point.mutable_state());
      Assign(inflow, point.mutable_disturbance());
    }
    const v1::EvaluateResponse response = client().Evaluate(points).value();
    const Answer answer = library->Evaluate(state, {}, inflow).value();
    ASSERT_EQ(response.results_size(), count);
    EXPECT_THAT(response.results(count - 1).action(), ElementsAreArray(answer.action));
    EXPECT_THAT(response.results(count - 1).limit_risk(), ElementsAreArray(answer.limit_risk));
    EXPECT_NE(answer.action, library->Evaluate(state, {})->action);
  }

  v1::ForecastRequest ahead;
  ahead.set_session_id("s");
  ahead.set_steps(30);
  *ahead.mutable_preview() = tank_.Request().preview();
  const Forecast forecast = library->MakeForecast(30, {}, tank_.Observe().preview).value();
  EXPECT_THAT(client().Forecast(ahead)->predicted_state(),
              ElementsAreArray(forecast.predicted_state));
  EXPECT_NE(forecast.predicted_state, library->MakeForecast(30, {})->predicted_state);

  const v1::Report report = client().GetSession("s")->report();
  EXPECT_THAT(report.disturbance(), ElementsAreArray(library->MakeReport().disturbance));
  ASSERT_EQ(report.disturbance_responses_size(), 2);
  EXPECT_NEAR(report.disturbance_responses(0).gain(), Tank::kInflowGain, 0.2);
}

TEST_F(LookaheadTest, ABadStepIsRefusedByNameAndLeavesItsNumberFree) {
  tank_.Run(client(), 20);
  const std::string before = client().ExportSession("s").value();
  const auto refusal = [&](const std::function<void(v1::StepRequest&, v1::Preview&)>& spoil) {
    v1::StepRequest request = tank_.Request();
    spoil(request, *request.mutable_preview());
    return client().Step(request);
  };
  constexpr Code kInvalid = Code::kInvalidArgument;
  EXPECT_THAT(refusal([](auto& step, auto&) { step.add_disturbance(1); }),
              Fails(kInvalid, "disturbance has 2"));
  EXPECT_THAT(refusal([](auto& step, auto&) { step.set_disturbance(0, NAN); }),
              Fails(kInvalid, "disturbance[0]"));
  EXPECT_THAT(refusal([](auto& step, auto&) { step.add_missing(3); }),
              Fails(kInvalid, "missing[0] is 3"));
  EXPECT_THAT(refusal([](auto&, auto& ahead) { ahead.add_setpoint(0); }),
              Fails(kInvalid, "preview.setpoint"));
  EXPECT_THAT(refusal([](auto&, auto& ahead) { ahead.set_price(3, INFINITY); }),
              Fails(kInvalid, "preview.price"));
  EXPECT_THAT(refusal([](auto&, auto& ahead) { ahead.set_band_min(1, NAN); }),
              Fails(kInvalid, "preview.band_min"));
  EXPECT_THAT(refusal([](auto&, auto& ahead) {
                ahead.mutable_disturbance()->Resize(kMaxPreviewRows + 1, 0);
              }),
              Fails(kInvalid, "500"));
  EXPECT_THAT(refusal([](auto&, auto& ahead) { ahead.mutable_disturbance()->Resize(600'000, 0); }),
              Fails(Code::kResourceExhausted, ""));
  EXPECT_THAT(Update("level", &Change::set_limit_min, 2), Fails(kInvalid, "limit_m"));
  EXPECT_THAT(Update("level", &Change::set_price, 2), Fails(kInvalid, "price"));
  EXPECT_EQ(client().ExportSession("s").value(), before);
  EXPECT_THAT(
      refusal([](auto&, auto& ahead) { ahead.mutable_disturbance()->Resize(kMaxPreviewRows, 0); }),
      IsOk());
}

TEST_F(LookaheadTest, ARetryMustRepeatItsPreview) {
  tank_.Run(client(), 20);
  v1::StepRequest request = tank_.Request();
  const std::string reply = client().Step(request)->SerializeAsString();
  Restart(SIGTERM);
  EXPECT_EQ(client().Step(request)->SerializeAsString(), reply);
  request.mutable_preview()->set_price(5, 9);
  EXPECT_THAT(client().Step(request), Fails(Code::kFailedPrecondition, "a different request"));
}

TEST_F(LookaheadTest, ItCarriesOnBitForBitAfterAStopACrashAndAnImport) {
  ServerProcess undisturbed;
  ASSERT_THAT(undisturbed.Start(), IsOk());
  const Client steady = undisturbed.Connect();
  ASSERT_THAT(steady.CreateSession("s", ToProto(Tank::MakeConfig())), IsOk());
  Tank twin("s");
  const auto in_step = [&] { return tank_.Run(client(), 60) == twin.Run(steady, 60); };

  EXPECT_TRUE(in_step());
  Restart(SIGTERM);
  EXPECT_TRUE(in_step());
  // An update is stored with the steps before it, so these come back from the journal.
  v1::UpdateSessionRequest update;
  update.set_session_id("s");
  update.set_risk(0.02);
  ASSERT_THAT(steady.UpdateSession(update), IsOk());
  ASSERT_THAT(client().UpdateSession(update), IsOk());
  Restart(SIGKILL);
  EXPECT_TRUE(in_step());
  const std::string snapshot = client().ExportSession("s").value();
  ASSERT_THAT(client().DeleteSession("s"), IsOk());
  ASSERT_THAT(client().ImportSession("s", snapshot), IsOk());
  EXPECT_TRUE(in_step());
}

TEST_F(LookaheadTest, ALoadThatNoActionCanMeetIsReportedAndWatched) {
  tank_.Run(client(), 300);
  v1::StepRequest flood = tank_.Request();
  flood.set_disturbance(0, 8);
  flood.mutable_preview()->clear_disturbance();
  v1::WatchResponse::Step seen;
  const auto receive = [&](const v1::WatchResponse& response) {
    if (response.has_session()) client().Step(flood).value();
    if (!response.steps().empty()) seen = response.steps(0);
    return response.steps().empty();
  };
  ASSERT_THAT(client().Watch("s", receive), IsOk());
  EXPECT_EQ(seen.response().status(), v1::CONDITION_LIMIT_AT_RISK);
  EXPECT_THAT(seen.response().limit_risk(), ElementsAre(::testing::Gt(0.5), 0));
  EXPECT_NEAR(seen.response().action(0), -2, 1e-6);
  EXPECT_THAT(seen.request().disturbance(), ElementsAre(8));
  EXPECT_THAT(seen.request().preview().price(), ElementsAre(0, flood.preview().price(1)));
  EXPECT_EQ(client().ListSessions()->front().status(), v1::CONDITION_LIMIT_AT_RISK);
}

TEST_F(LookaheadTest, ALoopSendsWhatItIsGivenAndNothingStale) {
  ControlLoop loop =
      ControlLoop::Attach(client(), "s", {.deadline = absl::Seconds(30), .safe_action = {}})
          .value();
  const auto library = Controller::Create(Tank::MakeConfig()).value();
  for (int k = 0; k < 60; ++k) {
    Observation observation = tank_.Observe();
    if (k % 4 == 3) observation.preview = {};
    if (k % 5 == 4) observation.disturbance = {};
    ASSERT_THAT(library->Step(observation), IsOk());
    ASSERT_EQ(loop.Step(observation).action, library->answer().action) << k;
    tank_.Apply(library->answer().action);
  }

  // A good setpoint outlives the bad preview that it came with, and the disturbance does not.
  const std::vector<double> held = library->MakeReport().disturbance;
  const std::vector<double> state = {0, 0};
  const std::vector<double> good = {0.25, 0};
  const std::vector<double> bad = {NAN, 0};
  const std::vector<double> inflow = {7};
  Observation observation = {.state = state,
                             .applied_action = {},
                             .setpoint = good,
                             .disturbance = inflow,
                             .preview = {.setpoint = bad}};
  EXPECT_THAT(loop.Step(observation).status, Fails(Code::kInvalidArgument, "preview.setpoint"));
  observation.setpoint = {};
  EXPECT_THAT(loop.Step(observation).status, Fails(Code::kInvalidArgument, "preview.setpoint"));
  observation.disturbance = observation.preview.setpoint = {};
  EXPECT_THAT(loop.Step(observation).status, IsOk());
  EXPECT_EQ(client().GetSession("s")->config().states(0).target(), 0.25);
  EXPECT_THAT(client().GetSession("s")->report().disturbance(), ElementsAreArray(held));

  // A bad setpoint beside a good preview costs only its own step.
  observation.setpoint = bad;
  observation.preview.setpoint = good;
  EXPECT_THAT(loop.Step(observation).status, Fails(Code::kInvalidArgument, "setpoint[0]"));
  observation.setpoint = {};
  EXPECT_THAT(loop.Step(observation).status, IsOk());
  EXPECT_EQ(client().GetSession("s")->config().states(0).target(), 0.25);
}

}  // namespace
}  // namespace wary
