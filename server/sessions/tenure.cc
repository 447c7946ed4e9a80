#include "server/sessions/tenure.h"

#include <algorithm>
#include <thread>

#include "core/base/status_macros.h"

namespace wary {
namespace {

constexpr Clock::duration kHandoverPatience = std::chrono::milliseconds(500);
// Calls share one wait, so that those which queue up behind a dead replica do not each add theirs.
constexpr Clock::duration kAskAfresh = std::chrono::seconds(5);
constexpr Clock::duration kFirstPause = std::chrono::milliseconds(2);
constexpr Clock::duration kLongestPause = std::chrono::milliseconds(40);
// The longest that a slow store may keep a plant waiting for a handover that can be cancelled.
constexpr Clock::duration kMaxHandoverPause = std::chrono::milliseconds(250);
// The other replica's request stands in the store for a while, and would start the next one at
// once.
constexpr Clock::duration kStayAfterCancelling = std::chrono::seconds(2);

}  // namespace

absl::StatusOr<bool> Tenure::Secure(bool wait) {
  EndIfRevoked();
  if (begun()) return false;
  WARY_ASSIGN_OR_RETURN(const Hold hold, Acquire(wait));
  const std::lock_guard lock(mutex_);
  Begin(hold);
  return hold.takeovers > takeovers_at_leaving_;
}

absl::StatusOr<Hold> Tenure::Acquire(bool wait) {
  for (Clock::duration pause = kFirstPause;; pause = std::min(pause * 3 / 2, kLongestPause)) {
    WARY_ASSIGN_OR_RETURN(const std::optional<Hold> hold, store_.Acquire(id_));
    if (hold) {
      asked_ = Clock::time_point::min();
      return *hold;
    }
    const Clock::time_point now = Clock::now();
    if (now > asked_ + kAskAfresh) asked_ = now;
    if (!wait || now > asked_ + kHandoverPatience) return Moved(id_);
    std::this_thread::sleep_for(pause);
  }
}

bool Tenure::Adopt(const Hold& hold) {
  const std::lock_guard lock(mutex_);
  if (begun() && hold.fence <= hold_.fence) return false;
  Begin(hold);
  return true;
}

Hold Tenure::hold() const {
  const std::lock_guard lock(mutex_);
  return hold_;
}

void Tenure::NoteTakeover() {
  const std::lock_guard lock(mutex_);
  ++hold_.takeovers;
}

void Tenure::Lose(const Hold& hold) {
  const std::lock_guard lock(mutex_);
  if (hold_.fence == hold.fence) End();
}

void Tenure::EndIfRevoked() {
  const std::lock_guard lock(mutex_);
  if (Revoked()) End();
}

void Tenure::Forget() {
  const std::lock_guard lock(mutex_);
  End();
  takeovers_at_leaving_ = 0;
}

bool Tenure::StartHandover(const Wanted& request) {
  const std::lock_guard lock(mutex_);
  if (hold_.fence > request.fence || Clock::now() < staying_until_) return false;
  stage_ = Stage::kLeaving;
  return true;
}

bool Tenure::CommitHandover(const Wanted& request) {
  const std::lock_guard lock(mutex_);
  if (hold_.fence > request.fence || stage_ != Stage::kLeaving) return false;
  stage_ = Stage::kLeft;
  return true;
}

void Tenure::FinishHandover() {
  const std::lock_guard lock(mutex_);
  if (stage_ == Stage::kLeft) End();
  stage_ = Stage::kStaying;
  settled_.notify_all();
}

void Tenure::AwaitHandover() {
  if (!leaving()) return;
  std::unique_lock lock(mutex_);
  const auto settled = [this] { return !leaving(); };
  if (!settled_.wait_for(lock, kMaxHandoverPause, settled) && stage_ == Stage::kLeaving) {
    stage_ = Stage::kStaying;
    staying_until_ = Clock::now() + kStayAfterCancelling;
    settled_.notify_all();
  }
  settled_.wait(lock, settled);
}

void Tenure::Begin(const Hold& hold) {
  hold_ = hold;
  term_ = hold.term;
}

void Tenure::End() {
  if (begun()) takeovers_at_leaving_ = hold_.takeovers;
  Begin({});
  ++endings_;
}

}  // namespace wary
