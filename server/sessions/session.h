// One plant's controller under the protocol's rules on sequence numbers.

#ifndef WARY_SERVER_SESSIONS_SESSION_H_
#define WARY_SERVER_SESSIONS_SESSION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/controller.h"
#include "wary/v1/snapshot.pb.h"

namespace wary {

inline constexpr int kMaxPoints = 100'000;
inline constexpr std::size_t kMaxEvaluationBytes = std::size_t{64} << 20;

// Not thread-safe. Does not know its id. A call that fails changes nothing.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Create(const v1::SessionConfig& config);
  static absl::StatusOr<std::unique_ptr<Session>> Restore(const v1::Snapshot& snapshot);

  // On success calls `answered` as soon as reply() stands, and before journal_entry() does.
  absl::Status Step(const v1::StepRequest& request, absl::FunctionRef<void()> answered = [] {});
  // The last step's StepResponse, serialised. In a fleet a step's time goes on fetching its session
  // into the caches, and bytes take less room there than a message.
  const std::string& reply() const { return last_reply_; }
  void CatchUp() { controller_->CatchUp(); }
  void AllowGrowth(bool allowed) { controller_->AllowGrowth(allowed); }
  std::uint64_t sequence() const { return sequence_; }
  // The steps that it has taken, or since it was copied. Unlike the sequence, this never jumps.
  std::int64_t steps() const { return steps_; }
  const Config& config() const { return controller_->config(); }
  v1::Condition condition() const;
  // The last step as a serialised Journal. Joined together, such entries are a Journal too.
  const std::string& journal_entry() const { return last_entry_; }
  // Takes the steps again, each with the action that was really sent, whatever this build would
  // send. Returns how many it passed over because that is not known. After a failure the session
  // must be discarded.
  absl::StatusOr<int> Replay(std::span<const v1::Journal> journals);
  // Whether it was restored without this build's cache.
  bool rebuilt() const { return rebuilt_; }

  // Appends the last step, whose request this was, as a serialised WatchResponse.
  void AppendWatched(const v1::StepRequest& request, std::string& entries);

  // Counts the row in `progress`. End each log with Converge(), before any other call.
  absl::Status LearnRow(const v1::TrainRequest::Row& row, v1::TrainResponse& progress);
  void Converge() { controller_->Converge(); }
  // Leaves the session fit only to be discarded.
  absl::Status Freeze(v1::Policy& policy);

  // Whether Update() would succeed now.
  absl::Status CheckUpdate(const v1::UpdateSessionRequest& request) const;
  absl::Status Update(const v1::UpdateSessionRequest& request);

  // Gives up, as CANCELLED, once `abandoned` returns true.
  absl::Status Evaluate(const v1::EvaluateRequest& request, absl::FunctionRef<bool()> abandoned,
                        v1::EvaluateResponse& response);

  absl::Status Forecast(const v1::ForecastRequest& request, v1::ForecastResponse& response);
  // Whether it may have to plan each step ahead, and so take far longer than recent steps have.
  bool MayPlan(const v1::ForecastRequest& request) const;

  v1::Session Describe(const std::string& id);
  v1::SessionSummary Summarize(const std::string& id) const;
  v1::Snapshot Save();
  // Quicker, but only for Restore() in this build.
  v1::Snapshot SaveForCopy();

 private:
  explicit Session(std::unique_ptr<Controller> controller) : controller_(std::move(controller)) {}

  // Steps the controller with a request whose number is new. It learns nothing from the last
  // action unless that `is_known`.
  absl::Status Take(const v1::StepRequest& request, bool is_known = true);
  void FillReply(const v1::StepRequest& request, v1::StepResponse& response);
  void NoteAnswer(const v1::StepRequest& request, absl::FunctionRef<void()> answered = [] {});
  int ReplayWithoutActions(std::span<const v1::Journal> journals);

  std::unique_ptr<Controller> controller_;
  std::uint64_t sequence_ = 0;
  std::int64_t steps_ = 0;
  std::optional<std::uint32_t> digest_;  // Of the signals, until they may have changed.
  bool limited_ = false;                 // A state has a limit. As fresh as the digest.
  std::string last_entry_;
  std::string last_reply_;
  bool rebuilt_ = false;
  google::protobuf::RepeatedPtrField<v1::Journal> passed_over_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SESSION_H_
