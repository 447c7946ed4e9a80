// Drives one session from a plant's own loop, through slow replies, lost connections and restarts.
//
//   auto loop = ControlLoop::Attach(client, "oven", {.deadline = absl::Milliseconds(20),
//                                                    .safe_action = {0}});
//   while (running) Actuate(loop->Step({.state = Measure()}).action);

#ifndef WARY_CLIENT_CONTROL_LOOP_H_
#define WARY_CLIENT_CONTROL_LOOP_H_

#include <chrono>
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
// reconnection or an unanswered step it reports the commands that the plant got, and reminds the
// session of its latest setpoint, which yields to any later UpdateSession. Once another stream has
// taken the session over, every step is ABORTED. Not thread-safe.
class ControlLoop {
 public:
  // Continues an existing session. Nothing is learned across the time that it was left alone.
  static absl::StatusOr<ControlLoop> Attach(Client client, const std::string& session_id,
                                            LoopOptions options = {});

  // Call once per plant step; set `after_gap` if the plant stepped without a call. The result is
  // valid until the next call. A setpoint that the server refuses is dropped. A disturbance and a
  // preview go with this step only, and are not sent again if it is refused or lost.
  const Command& Step(const Observation& observation);

 private:
  struct Setpoint {
    std::vector<double> values;
    std::uint64_t sequence = 0;  // Of the step that it was given with.
    std::chrono::steady_clock::time_point given;
  };

  ControlLoop(Client client, const v1::Session& session, LoopOptions options);

  void NoteApplied(std::span<const double> applied);
  void NoteCommand();
  bool Renumber(std::uint64_t margin);
  bool LooksAhead() const;
  void TryWithoutSetpoint(absl::Time deadline);
  absl::Status Exchange(absl::Time deadline);
  absl::Status TryWithReminders(absl::Time deadline);
  absl::Status Try(const v1::StepRequest& request, absl::Time deadline);
  void FallBack();

  Client client_;
  LoopOptions options_;
  v1::SessionConfig config_;
  std::unique_ptr<Stream> stream_;
  v1::StepRequest request_;
  Command command_;
  std::vector<double> pending_;  // The last delay_steps commands, oldest first.
  Setpoint setpoint_;            // The caller's latest.
  Setpoint accepted_setpoint_;   // The latest that the server has acknowledged.
  std::uint64_t answered_ = 0;   // The last step that has been.
  bool in_step_ = false;         // This stream answered the previous step.
};

}  // namespace wary

#endif  // WARY_CLIENT_CONTROL_LOOP_H_
