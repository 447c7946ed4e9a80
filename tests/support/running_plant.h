// A plant that runs on its own thread through a ControlLoop, whatever happens to the server.

#ifndef WARY_TESTS_SUPPORT_RUNNING_PLANT_H_
#define WARY_TESTS_SUPPORT_RUNNING_PLANT_H_

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "client/control_loop.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {

// Checks its own rate limit, and its setpoint after each interruption. Every tenth has RBF
// networks.
class RunningPlant {
 public:
  RunningPlant(Client client, int index, absl::Duration period)
      : id_(absl::StrCat("plant-", index)), client_(std::move(client)), period_(period) {
    client_.CreateSession(id_, TestConfig(/*ranges=*/index % 10 == 0)).value();
    ControlLoop loop =
        ControlLoop::Attach(client_, id_, {.deadline = 10 * period, .safe_action = {0}}).value();
    thread_ = std::jthread([this, index, loop = std::move(loop)](
                               const std::stop_token& stop) mutable { Run(stop, index, loop); });
  }

  const std::string& id() const { return id_; }
  int recoveries() const { return recoveries_; }

  // When the first step that was sent after that time was answered. Infinite if none has been.
  absl::Time AnsweredAfter(absl::Time time) {
    const std::lock_guard lock(mutex_);
    for (const auto& [sequence, step] : answered_) {
      if (step.sent > time) return step.answered;
    }
    return absl::InfiniteFuture();
  }
  // Both since the last call of Lost().
  std::size_t answers() {
    const std::lock_guard lock(mutex_);
    return answered_.size();
  }
  bool Answered() { return AnsweredAfter(absl::InfinitePast()) != absl::InfiniteFuture(); }
  // How long before the kill the first step that the store lacks was answered.
  absl::Duration Lost(std::uint64_t stored, absl::Time kill) {
    const std::lock_guard lock(mutex_);
    const auto first = answered_.upper_bound(stored);
    const absl::Duration lost =
        first == answered_.end() ? absl::ZeroDuration() : kill - first->second.answered;
    answered_.clear();
    return lost;
  }

 private:
  struct Times {
    absl::Time sent;
    absl::Time answered;
  };

  void Run(const std::stop_token& stop, int seed, ControlLoop& loop) {
    TestPlant plant(id_, seed);
    std::vector<double> setpoint;
    std::optional<double> last;
    bool interrupted = false;
    for (int step = 0; !stop.stop_requested(); ++step) {
      Observation observation{.state = plant.state()};
      if (step % 37 == 0) observation.setpoint = setpoint = std::vector(2, 2 * std::sin(step));
      const absl::Time sent = absl::Now();
      const Command& command = loop.Step(observation);
      EXPECT_NEAR(command.action[0], last.value_or(command.action[0]), kTestRate + 1e-12) << id_;
      last = command.action[0];
      plant.Apply(command.action);
      if (command.status.ok()) {
        const std::lock_guard lock(mutex_);
        answered_[command.reply.sequence()] = {sent, absl::Now()};
      } else {
        EXPECT_THAT(command.status.code(),
                    ::testing::AnyOf(Code::kDeadlineExceeded, Code::kUnavailable))
            << command.status;
      }
      if (std::exchange(interrupted, !command.status.ok()) && !interrupted)
        CheckSetpoint(setpoint[0]);
      absl::SleepFor(period_);
    }
  }

  void CheckSetpoint(double expected) {
    const auto session = client_.GetSession(id_);
    if (!session.ok()) return;  // Killed again already.
    EXPECT_EQ(session->config().states(0).target(), expected) << id_;
    ++recoveries_;
  }

  const std::string id_;
  const Client client_;
  const absl::Duration period_;
  std::mutex mutex_;
  std::map<std::uint64_t, Times> answered_;
  std::atomic<int> recoveries_ = 0;
  std::jthread thread_;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_RUNNING_PLANT_H_
