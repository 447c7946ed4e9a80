// Drives one session from a plant's own loop, through slow replies, lost connections and restarts.
//
//   auto loop = ControlLoop::Attach(client, "oven", {.deadline = absl::Milliseconds(20),
//                                                    .safe_action = {0}});
//   while (running) Actuate(loop->Step({.state = Measure()}).action);

#ifndef WARY_CLIENT_CONTROL_LOOP_H_
#define WARY_CLIENT_CONTROL_LOOP_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "core/controller.h"

namespace wary {

struct LoopOptions {
  // How long one step may take, reconnecting included.
  absl::Duration deadline = absl::Seconds(1);
  // Commanded when a step gets no answer, approached no faster than each action's max_rate.
  // Empty: hold the last command.
  std::vector<double> safe_action;
};

struct Command {
  std::vector<double> action;  // Always there: the server's, else the safe action.
  absl::Status status;         // Why it is the safe action, if it is.
  v1::StepResponse reply;      // Meaningful only if the status is OK.
};

// Numbers the steps, and retries one under the same number, so that none is learned twice. After a
// reconnection or an unanswered step it resends its latest setpoint and the last command. Once
// another stream has taken the session over, every step is ABORTED. Not thread-safe.
class ControlLoop {
 public:
  // Continues an existing session. Nothing is learned across the time that it was left alone.
  static absl::StatusOr<ControlLoop> Attach(Client client, const std::string& session_id,
                                            LoopOptions options = {});

  // Call once per plant step; set `after_gap` if the plant stepped without a call. The result is
  // valid until the next call. A setpoint that the server refuses is dropped.
  const Command& Step(const Observation& observation);

 private:
  ControlLoop(Client client, const v1::Session& session, LoopOptions options);

  absl::Status Exchange(absl::Time deadline);
  absl::Status Try(const v1::StepRequest& request, absl::Time deadline);
  v1::StepRequest WithReminders() const;
  void FallBack();

  Client client_;
  LoopOptions options_;
  v1::SessionConfig config_;
  std::unique_ptr<Stream> stream_;
  v1::StepRequest request_;
  Command command_;
  std::vector<double> setpoint_;           // The caller's latest.
  std::vector<double> accepted_setpoint_;  // The latest that the server has acknowledged.
  bool answered_ = false;                  // Any step has been.
  bool in_step_ = false;                   // This stream answered the previous step.
};

}  // namespace wary

#endif  // WARY_CLIENT_CONTROL_LOOP_H_
