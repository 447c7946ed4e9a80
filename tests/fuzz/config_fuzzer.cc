// Any config: it is refused as invalid, or it gives a session that keeps the rules.

#include "tests/fuzz/fuzz_input.h"

namespace wary {
namespace {

v1::SessionConfig AnyConfig(FuzzInput& input) {
  v1::SessionConfig config = input.SoundConfig();
  if (input.Rarely()) config.MergeFromString(input.ConsumeRandomLengthString(64));
  if (input.Rarely()) config.set_risk(input.Number());
  for (auto* signals :
       {config.mutable_states(), config.mutable_actions(), config.mutable_disturbances()}) {
    for (v1::Signal& signal : *signals) {
      input.FillSignal(signal);
      if (input.Rarely()) signal.set_scale(input.Number());
    }
  }
  const int n = config.states_size();
  const int m = config.actions_size();
  if (input.Rarely()) config.set_mode(static_cast<v1::Mode>(input.Below(5)));
  if (input.Rarely()) config.set_discount(input.Number());
  if (input.Rarely()) input.Fill(n * n, config.mutable_state_cost());
  if (input.Rarely()) input.Fill(m * m, config.mutable_action_cost());
  if (input.Rarely()) input.Fill(m * n, config.mutable_initial_gain());
  if (input.Rarely()) input.Fill(m * n, config.mutable_fallback_gain());
  if (input.Rarely()) {
    input.Fill(n * n, config.mutable_initial_state_matrix());
    input.Fill(n * m, config.mutable_initial_action_matrix());
  }
  return config;
}

}  // namespace
}  // namespace wary

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  wary::FuzzInput input(data, size);
  const auto session = wary::Session::Create(wary::AnyConfig(input));
  if (!session.ok()) {
    wary::Require(absl::IsInvalidArgument(session.status()), session.status().ToString());
    return 0;
  }
  input.Exercise(**session, 8);
  const auto copy = wary::Session::Restore((*session)->Save());
  wary::Require(copy.ok(), copy.status().ToString());
  return 0;
}
