// Turns a fuzzer's bytes into messages, and checks what must hold for any input.

#ifndef WARY_TESTS_FUZZ_FUZZ_INPUT_H_
#define WARY_TESTS_FUZZ_FUZZ_INPUT_H_

#include <fuzzer/FuzzedDataProvider.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <iostream>

#include "server/sessions/session.h"
#include "tests/support/test_plant.h"

namespace wary {

// Protobuf would log every string that is not UTF-8.
inline const google::protobuf::LogSilencer kSilencer;

inline void Require(bool holds, const std::string& rule) {
  if (holds) return;
  std::cerr << "Broken: " << rule << '\n';
  std::abort();
}

inline std::string Saved(Session& session) { return session.Save().SerializeAsString(); }

class FuzzInput : public FuzzedDataProvider {
 public:
  using FuzzedDataProvider::FuzzedDataProvider;
  using Numbers = google::protobuf::RepeatedField<double>;

  int Below(int limit) { return ConsumeIntegralInRange(0, limit - 1); }
  bool Rarely() { return Below(8) == 7; }

  // Mostly ordinary, so that inputs get past validation.
  double Number() {
    const double ordinary = ConsumeIntegral<std::uint8_t>() / 32.0 - 4;
    switch (Below(16)) {
      case 15:
        return std::bit_cast<double>(ConsumeIntegral<std::uint64_t>());
      case 14:
        return PickValueInArray<double>({NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, DBL_MIN, 0});
      case 13:
        return ordinary * std::pow(10, Below(61) - 30);
      default:
        return ordinary;
    }
  }

  void Fill(int size, Numbers* values) {
    if (Below(32) == 31) size = Below(5);
    for (int i = 0; i < size; ++i) values->Add(Number());
  }

  // The fields that a Signal and a SignalChange share.
  template <typename Message>
  void FillSignal(Message& signal) {
    if (Rarely()) signal.set_min(Number());
    if (Rarely()) signal.set_max(Number());
    if (Rarely()) signal.set_weight(Number());
    if (Rarely()) signal.set_target(Number());
    if (Rarely()) signal.set_max_rate(Number());
    if (!Rarely()) return;
    if (Rarely()) signal.set_move_weight(Number());
    if (Rarely()) signal.set_price(Number());
    if (Rarely()) signal.set_limit_min(Number());
    if (Rarely()) signal.set_limit_max(Number());
    if (Rarely()) signal.set_band_min(Number());
    if (Rarely()) signal.set_band_max(Number());
  }

  // Valid, and small enough to step quickly.
  v1::SessionConfig SoundConfig() {
    const bool ranges = Rarely();
    const int states = 1 + Below(ranges ? 2 : 4);
    v1::SessionConfig config = TestConfig(ranges, states, 1 + Below(2));
    config.set_delay_steps(Below(3));
    config.set_method(static_cast<v1::Method>(Below(4)));
    config.mutable_states(0)->set_periodic(ranges && ConsumeBool());
    if (ConsumeBool()) config.mutable_actions(0)->Clear();
    if (ConsumeBool()) AddLookahead(config);
    return config;
  }

  // Makes calls until the input or `calls` runs out. An action must be finite and within its
  // limits, and a refusal must change nothing.
  void Exercise(Session& session, int calls) {
    v1::SessionConfig config = session.Save().config();
    for (int i = 0; i < calls && (i < 3 || remaining_bytes() > 0); ++i) {
      const std::string before = Rarely() ? Saved(session) : "";  // Too slow for every call.
      const absl::Status status = Call(session, config);
      Require(status.ok() || before.empty() || Saved(session) == before, status.ToString());
    }
    session.Describe("");
  }

 private:
  void AddLookahead(v1::SessionConfig& config) {
    if (ConsumeBool()) config.add_disturbances();
    if (ConsumeBool()) config.mutable_actions(0)->set_price(0.5);
    if (Rarely()) config.set_risk(0.05);
    for (v1::Signal& state : *config.mutable_states()) {
      if (state.periodic()) continue;
      if (Rarely()) state.set_limit_min(-2);
      if (ConsumeBool()) state.set_limit_max(1);
      if (Rarely()) state.set_band_min(-1);
      if (Rarely()) state.set_band_max(0.5);
    }
  }

  void FillPreview(const v1::SessionConfig& config, v1::Preview& preview) {
    const int n = config.states_size();
    for (const auto& [values, width] : {std::pair{preview.mutable_setpoint(), n},
                                        {preview.mutable_disturbance(), config.disturbances_size()},
                                        {preview.mutable_band_min(), n},
                                        {preview.mutable_band_max(), n},
                                        {preview.mutable_price(), config.actions_size()}}) {
      if (Below(3) < 2) continue;
      Fill(width * (1 + Below(3)), values);
      if (Below(32) == 31) values->Resize(width * (kMaxPreviewRows + Below(2)), Number());
    }
  }

  void FillMissing(const v1::SessionConfig& config,
                   google::protobuf::RepeatedField<std::int32_t>& missing) {
    while (Rarely()) missing.Add(Below(config.states_size() + config.disturbances_size() + 2) - 1);
  }

  absl::Status Forecast(Session& session, const v1::SessionConfig& config) {
    v1::ForecastRequest request;
    request.set_steps(Below(5));
    if (ConsumeBool()) Fill(config.actions_size(), request.mutable_actions());
    if (ConsumeBool()) FillPreview(config, *request.mutable_preview());
    v1::ForecastResponse response;
    absl::Status status = session.Forecast(request, response);
    Require(
        !status.ok() || response.predicted_state_size() == request.steps() * config.states_size(),
        "a forecast has a row per step");
    return status;
  }

  static void CheckAction(const Numbers& action, const v1::SessionConfig& config) {
    Require(action.size() == config.actions_size(), "one value per action");
    for (int i = 0; i < action.size(); ++i) {
      const v1::Signal& signal = config.actions(i);
      Require(std::isfinite(action[i]), "an action is finite");
      Require(!signal.has_min() || action[i] >= signal.min(), "an action is at least its min");
      Require(!signal.has_max() || action[i] <= signal.max(), "an action is at most its max");
    }
  }

  absl::Status Call(Session& session, v1::SessionConfig& config) {
    const int n = config.states_size();
    const int m = config.actions_size();
    switch (Below(16)) {
      case 15: {
        v1::UpdateSessionRequest update;
        update.set_mode(static_cast<v1::Mode>(Below(5)));
        auto& change = *update.add_signals();
        change.set_name(ConsumeBool() ? config.states(0).name() : config.actions(0).name());
        FillSignal(change);
        if (Rarely()) Fill(n * n, update.mutable_state_cost());
        if (Rarely()) Fill(m * n, update.mutable_fallback_gain());
        if (Rarely()) update.set_risk(Number());
        absl::Status status = session.Update(update);
        if (status.ok()) config = session.Save().config();
        return status;
      }
      case 14: {
        v1::EvaluateRequest request;
        auto& point = *request.add_points();
        Fill(n, point.mutable_state());
        if (ConsumeBool()) Fill(m, point.mutable_action());
        if (ConsumeBool()) Fill(config.disturbances_size(), point.mutable_disturbance());
        v1::EvaluateResponse response;
        absl::Status status = session.Evaluate(request, [] { return false; }, response);
        if (status.ok()) CheckAction(response.results(0).action(), config);
        return status;
      }
      case 13:
        return Forecast(session, config);
      default:
        return Step(session, config);
    }
  }

  absl::Status Step(Session& session, const v1::SessionConfig& config) {
    v1::StepRequest request;
    request.set_sequence(session.sequence() + (Rarely() ? Below(4) - 1 : 1));
    Fill(config.states_size(), request.mutable_state());
    if (Rarely()) Fill(config.actions_size(), request.mutable_applied_action());
    if (Rarely()) Fill(config.states_size(), request.mutable_setpoint());
    if (!Rarely()) Fill(config.disturbances_size(), request.mutable_disturbance());
    if (Below(4) == 3) FillPreview(config, *request.mutable_preview());
    FillMissing(config, *request.mutable_missing());
    request.set_episode_start(Rarely());
    request.set_terminal(Rarely());
    if (Below(64) == 63) request.ParsePartialFromString(ConsumeRandomLengthString(64));
    const bool repeat = request.sequence() == session.sequence();
    absl::Status status = session.Step(request);
    if (!status.ok() || repeat) return status;
    const v1::StepResponse reply = Parsed(session.reply());
    CheckAction(reply.action(), config);
    for (const double risk : reply.limit_risk())
      Require(risk >= 0 && risk <= 1, "a risk is a chance");
    return status;
  }
};

}  // namespace wary

#endif  // WARY_TESTS_FUZZ_FUZZ_INPUT_H_
