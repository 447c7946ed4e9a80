#include "server/slot.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/log.h"
#include "server/snapshot.h"

namespace wary {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Work shorter than this is done on the spot: handing it to another thread would gain little.
constexpr Clock::duration kBrief = microseconds(100);
// The longest that a reader may keep a plant waiting.
constexpr Clock::duration kMaxReadTime = milliseconds(1);
// How long loading may spend on replay. A large snapshot earns more, or it would be rewritten
// every few steps.
constexpr Clock::duration kReplayTime = milliseconds(500);
constexpr Clock::duration kReplayTimePerMegabyte = milliseconds(200);
// If the store stalls, a journal this long gives way to a snapshot.
constexpr std::size_t kMaxJournalBytes = std::size_t{4} << 20;
constexpr std::size_t kMinReplayBytes = std::size_t{64} << 10;

// The caps keep one pre-empted step from making a light session look heavy.
void Track(Clock::duration sample, std::optional<Clock::duration>& typical) {
  const Clock::duration last = typical.value_or(sample);
  typical = (3 * std::min(last, 2 * sample) + std::min(sample, 2 * last)) / 4;
}

}  // namespace

std::optional<absl::Status> Slot::Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                       v1::StepResponse& response) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!may_wait && !(lock && session_ && ExpectedStepTime() < kBrief)) return std::nullopt;
  if (!lock) lock.lock();
  if (claim != nullptr && Remembers(*claim) && claim->stream != owner_) {
    return absl::AbortedError(absl::StrCat("another stream has taken over session \"", id_, "\""));
  }
  WARY_RETURN_IF_ERROR(Load());

  const bool repeat = request.sequence() == session_->sequence();
  const Clock::time_point start = last_used_;
  WARY_RETURN_IF_ERROR(session_->Step(request, response));
  if (!repeat) {
    Record(Clock::now() - start);
    feed_.Publish([&](std::string& entries) { session_->AppendWatched(request, entries); });
  }
  // A repeat on an older stream is a straggler from before its client reconnected.
  if (claim != nullptr && (!repeat || claim->stream > owner_)) {
    owner_ = claim->stream;
    claim->generation = generation_;
  }
  return absl::OkStatus();
}

bool Slot::CatchUp(bool may_wait) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !session_ || !behind_) return true;
  if (!may_wait && catch_up_time_.value_or(kBrief) >= kBrief) return false;
  const Clock::time_point start = Clock::now();
  session_->CatchUp();
  const Clock::duration time = Clock::now() - start;
  Track(time, catch_up_time_);
  replay_time_ += time;
  behind_ = false;
  return true;
}

Clock::duration Slot::ExpectedStepTime() const {
  return step_time_.value_or(kBrief) +
         (behind_ ? catch_up_time_.value_or(kBrief) : Clock::duration());
}

void Slot::Record(Clock::duration step_time) {
  Track(step_time, step_time_);
  behind_ = true;
  replay_time_ += step_time;
  replay_bytes_ += session_->journal_entry().size();
  if (journal_.size() > kMaxJournalBytes) needs_snapshot_ = true;
  if (!needs_snapshot_) journal_ += session_->journal_entry();
  condition_ = session_->condition();
  unsaved_ = true;
  ++changes_;
}

absl::Status Slot::Read(int steps, absl::FunctionRef<absl::Status(Session&)> reader) {
  std::unique_lock lock(mutex_);
  WARY_RETURN_IF_ERROR(Load());
  // A long read works on a copy, so that steps go on, unless there is no room for one.
  if (steps * ExpectedStepTime() <= kMaxReadTime || !memory_.Admit().ok()) return reader(*session_);
  const v1::Snapshot snapshot = session_->Save();
  lock.unlock();
  WARY_ASSIGN_OR_RETURN(const auto copy, Session::Restore(snapshot));
  return reader(*copy);
}

absl::StatusOr<v1::Snapshot> Slot::Save() {
  const std::lock_guard lock(mutex_);
  WARY_RETURN_IF_ERROR(Load());
  return session_->Save();
}

absl::StatusOr<Slot::Fork> Slot::MakeFork() {
  Fork fork{.session = nullptr, .changes = changes_};
  WARY_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, Save());
  WARY_ASSIGN_OR_RETURN(fork.session, Session::Restore(snapshot));
  return fork;
}

absl::Status Slot::CheckUnchangedSince(const Fork& fork) const {
  if (fork.changes == changes_) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(
      "session \"", id_,
      "\" was stepped, changed or deleted meanwhile: stop its loop first, or train a clone"));
}

absl::Status Slot::Merge(Fork fork, std::size_t snapshot_bytes,
                         absl::FunctionRef<absl::Status()> write) {
  const std::lock_guard lock(mutex_);
  WARY_RETURN_IF_ERROR(CheckUnchangedSince(fork));
  WARY_RETURN_IF_ERROR(write());
  Install(std::move(fork.session));
  snapshot_bytes_ = snapshot_bytes;
  ++changes_;
  ++updates_;
  return absl::OkStatus();
}

std::optional<v1::SessionSummary> Slot::Summarize() {
  if (!resident()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return session_ ? std::optional(session_->Summarize(id_)) : std::nullopt;
}

absl::Status Slot::Load() {
  if (!session_) {
    absl::Status status = LoadRecords();
    if (absl::IsNotFound(status)) return status;
    if (!status.ok()) {
      const std::string cause(status.message());
      if (!std::exchange(damage_logged_, true)) {
        Log(Level::kError, "load_failed", {{"session", id_}, {"error", cause}});
      }
      return {status.code(), absl::StrCat("cannot open session \"", id_, "\": ", cause)};
    }
  }
  last_used_ = Clock::now();
  return absl::OkStatus();
}

absl::Status Slot::LoadRecords() {
  WARY_ASSIGN_OR_RETURN(const std::vector<std::string> records, store_.Load(id_));
  WARY_RETURN_IF_ERROR(memory_.Admit());
  v1::Snapshot snapshot;
  WARY_RETURN_IF_ERROR(Unseal(records[0], snapshot));
  WARY_ASSIGN_OR_RETURN(auto session, Session::Restore(snapshot));
  const Clock::time_point start = Clock::now();
  std::size_t replayed = 0;
  for (const std::string& record : std::span(records).subspan(1)) {
    v1::Journal journal;
    WARY_RETURN_IF_ERROR(Unseal(record, journal));
    session->Replay(journal);
    replayed += record.size();
  }
  Install(std::move(session));
  snapshot_bytes_ = records[0].size();
  replay_bytes_ = replayed;
  replay_time_ = Clock::now() - start;
  return absl::OkStatus();
}

void Slot::Install(std::unique_ptr<Session> session) {
  session_ = std::move(session);
  std::string().swap(journal_);
  needs_snapshot_ = false;
  replay_bytes_ = 0;
  replay_time_ = {};
  unsaved_ = false;
  last_used_ = Clock::now();
  condition_ = session_ ? session_->condition() : v1::CONDITION_UNSPECIFIED;
}

void Slot::Adopt(std::unique_ptr<Session> session, std::size_t snapshot_bytes) {
  const std::lock_guard lock(mutex_);
  if (session_) return;  // A step was quicker, and has loaded it from the store.
  Install(std::move(session));
  snapshot_bytes_ = snapshot_bytes;
}

void Slot::Forget() {
  const std::lock_guard lock(mutex_);
  Install(nullptr);
  step_time_ = catch_up_time_ = std::nullopt;
  owner_ = 0;
  ++generation_;
  ++changes_;
}

void Slot::Unload(Clock::time_point idle_since) {
  const std::lock_guard lock(mutex_);
  if (IdleSince(idle_since) && !unsaved_ && replay_bytes_ == 0) Install(nullptr);
}

std::optional<SessionWrite> Slot::TakeChanges(Snapshots snapshots) {
  std::unique_lock lock(mutex_);
  // Once a journal is as long as the snapshot, a new snapshot no more than doubles the writing.
  const bool due = needs_snapshot_ ||
                   replay_time_ > kReplayTime + kReplayTimePerMegabyte *
                                                    static_cast<int>(snapshot_bytes_ >> 20) ||
                   replay_bytes_ > std::max(snapshot_bytes_, kMinReplayBytes) ||
                   (snapshots == Snapshots::kAlways && replay_bytes_ > 0);
  const bool snapshot = due && snapshots != Snapshots::kNever;
  if (!session_ || (!snapshot && journal_.empty())) return std::nullopt;
  return Take(snapshot, "", std::move(lock));
}

absl::StatusOr<SessionWrite> Slot::TakeChangesAndUpdate(const v1::UpdateSessionRequest& request) {
  v1::Journal update;
  *update.mutable_update() = request;
  std::unique_lock lock(mutex_);
  WARY_RETURN_IF_ERROR(Load());
  WARY_RETURN_IF_ERROR(session_->CheckUpdate(request));
  return Take(needs_snapshot_, update.SerializeAsString(), std::move(lock));
}

// Copies under the lock, then serialises and checksums without it.
SessionWrite Slot::Take(bool snapshot, const std::string& tail, std::unique_lock<std::mutex> lock) {
  const v1::SessionSummary summary = session_->Summarize(id_);
  const v1::Snapshot saved = snapshot ? session_->Save() : v1::Snapshot();
  const std::string journal = snapshot ? tail : journal_ + tail;
  journal_.clear();
  if (snapshot) {
    needs_snapshot_ = false;
    snapshot_bytes_ = saved.ByteSizeLong();
    replay_bytes_ = 0;
    replay_time_ = {};
  }
  unsaved_ = needs_snapshot_;
  lock.unlock();
  return {.id = id_,
          .summary = summary.SerializeAsString(),
          .snapshot = snapshot ? Seal(saved.SerializeAsString()) : "",
          .journal = journal.empty() ? "" : Seal(journal)};
}

absl::Status Slot::Update(const v1::UpdateSessionRequest& request) {
  const std::lock_guard lock(mutex_);
  // Steps may have run since the update was journalled. A snapshot records the true order.
  journal_.clear();
  unsaved_ = needs_snapshot_ = true;
  ++changes_;
  ++updates_;
  return session_->Update(request);
}

void Slot::WriteFailed() {
  const std::lock_guard lock(mutex_);
  journal_.clear();
  unsaved_ = needs_snapshot_ = true;
}

}  // namespace wary
