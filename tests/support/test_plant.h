// A small seeded plant for tests of the service, where control quality is not the subject.

#ifndef WARY_TESTS_SUPPORT_TEST_PLANT_H_
#define WARY_TESTS_SUPPORT_TEST_PLANT_H_

#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "wary/v1/controller_service.pb.h"

namespace wary {

// Every action lies within ±kTestLimit, and changes by at most kTestRate per step.
inline constexpr double kTestLimit = 2;
inline constexpr double kTestRate = 0.5;

// With `ranges`, the server picks RBF networks.
inline v1::SessionConfig TestConfig(bool ranges = false, int states = 2, int actions = 1) {
  v1::SessionConfig config;
  for (int i = 0; i < states; ++i) {
    v1::Signal& state = *config.add_states();
    if (!ranges) continue;
    state.set_min(-5);
    state.set_max(5);
  }
  for (int i = 0; i < actions; ++i) {
    v1::Signal& action = *config.add_actions();
    action.set_min(-kTestLimit);
    action.set_max(kTestLimit);
    action.set_max_rate(kTestRate);
  }
  return config;
}

inline v1::StepResponse Parsed(const std::string& reply) {
  v1::StepResponse response;
  if (!response.ParseFromString(reply)) throw std::runtime_error("the reply is not a StepResponse");
  return response;
}

// Each state is a noisy lag of one action.
class TestPlant {
 public:
  explicit TestPlant(std::string session_id, std::uint64_t seed = 1, int states = 2)
      : random_(seed), state_(states, 1.0) {
    request_.set_session_id(std::move(session_id));
    Advance();
  }

  // The next step's request.
  v1::StepRequest& request() { return request_; }
  const std::vector<double>& state() const { return state_; }

  template <typename Values>
  void Apply(const Values& action) {
    for (std::size_t i = 0; i < state_.size(); ++i) {
      state_[i] = 0.7 * state_[i] + 0.4 * action[i % action.size()] + noise_(random_);
    }
    Advance();
  }

  // Steps through a Client or a Stream. Returns the replies' bytes, and throws on a refusal.
  template <typename Stepper>
  std::string Run(Stepper& stepper, int steps) {
    std::string replies;
    for (int i = 0; i < steps; ++i) {
      const auto reply = stepper.Step(request_);
      if (!reply.ok()) throw std::runtime_error(reply.status().ToString());
      replies += reply->SerializeAsString();
      Apply(reply->action());
    }
    return replies;
  }

 private:
  void Advance() {
    request_.set_sequence(request_.sequence() + 1);
    request_.mutable_state()->Assign(state_.begin(), state_.end());
    request_.clear_setpoint();
  }

  std::mt19937_64 random_;
  std::normal_distribution<double> noise_{0, 0.1};
  std::vector<double> state_;
  v1::StepRequest request_;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_TEST_PLANT_H_
