// A small seeded plant that uses every part of a look ahead.

#ifndef WARY_TESTS_SUPPORT_TANK_H_
#define WARY_TESTS_SUPPORT_TANK_H_

#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "core/config.h"
#include "core/types.h"
#include "proto/convert.h"

namespace wary {

// The level is asked to stand above its limit, and a measured inflow moves it. The heat has a band
// and a priced burner. Every seventh reading of the inflow is missing.
class Tank {
 public:
  static constexpr double kLimit = 1;
  static constexpr double kInflowGain = 1.5;

  static Config MakeConfig() {
    Config config;
    config.states = {
        {.name = "level", .scale = 0.3, .target = 1.2, .limit_min = -3, .limit_max = kLimit},
        {.name = "heat", .scale = 0.3, .band_min = -0.5, .band_max = 0.5}};
    config.actions = {{.name = "valve", .scale = 0.3, .min = -2, .max = 2},
                      {.name = "burner", .scale = 0.3, .min = -2, .max = 2, .price = 0.1}};
    config.disturbances = {{.name = "inflow", .scale = 0.5}};
    config.risk = 0.01;
    return config;
  }

  explicit Tank(std::string session_id) : id_(std::move(session_id)) { Prepare(); }

  // Valid until Apply().
  Observation Observe() const {
    return {.state = state_,
            .applied_action = {},
            .setpoint = {},
            .missing = missing_,
            .disturbance = read_inflow_,
            .preview = {setpoint_, inflow_, band_min_, band_max_, price_}};
  }

  v1::StepRequest Request() const {
    v1::StepRequest request;
    request.set_session_id(id_);
    request.set_sequence(step_ + 1);
    Assign(state_, request.mutable_state());
    Assign(read_inflow_, request.mutable_disturbance());
    request.mutable_missing()->Assign(missing_.begin(), missing_.end());
    v1::Preview& preview = *request.mutable_preview();
    Assign(setpoint_, preview.mutable_setpoint());
    Assign(inflow_, preview.mutable_disturbance());
    Assign(band_min_, preview.mutable_band_min());
    Assign(band_max_, preview.mutable_band_max());
    Assign(price_, preview.mutable_price());
    return request;
  }

  void Apply(std::span<const double> action) {
    state_[0] =
        0.8 * state_[0] + 0.2 * (2 * action[0] + kInflowGain * inflow_[0]) + noise_(random_);
    state_[1] = 0.7 * state_[1] + 0.3 * action[1] + noise_(random_);
    ++step_;
    Prepare();
  }

  // Both throw on a refusal.
  v1::StepResponse Step(const Client& client) {
    v1::StepResponse reply = client.Step(Request()).value();
    Apply(View(reply.action()));
    return reply;
  }
  // Returns the replies' bytes.
  std::string Run(const Client& client, int steps) {
    std::string replies;
    for (int k = 0; k < steps; ++k) replies += Step(client).SerializeAsString();
    return replies;
  }

 private:
  static constexpr int kRows = 8;

  void Prepare() {
    for (auto* rows : {&setpoint_, &inflow_, &band_min_, &band_max_, &price_}) rows->clear();
    for (int k = step_; k < step_ + kRows; ++k) {
      const bool day = k / 40 % 2 == 0;
      setpoint_.insert(setpoint_.end(), {day ? 1.2 : 0.5, 0});
      inflow_.push_back(0.5 * std::sin(k / 9.0) + 0.3 * std::sin(k / 2.3));
      band_min_.insert(band_min_.end(), {NAN, day ? 0.1 : -0.5});
      band_max_.insert(band_max_.end(), {NAN, day ? 0.6 : 0.4});
      price_.insert(price_.end(), {0, day ? 0.4 : 0.1});
    }
    missing_.assign(step_ % 7 == 3 ? 1 : 0, 2);
    read_inflow_ = {missing_.empty() ? inflow_[0] : NAN};
  }

  std::string id_;
  int step_ = 0;
  std::mt19937_64 random_{1};
  std::normal_distribution<double> noise_{0, 0.03};
  std::vector<double> state_ = {0, 0};
  std::vector<double> read_inflow_, setpoint_, inflow_, band_min_, band_max_, price_;
  std::vector<std::int32_t> missing_;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_TANK_H_
