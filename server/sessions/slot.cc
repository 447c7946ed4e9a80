#include "server/sessions/slot.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

// Work shorter than this is done on the spot: handing it to another thread would gain little.
constexpr Clock::duration kBrief = std::chrono::microseconds(100);
constexpr Clock::duration kLight = std::chrono::microseconds(3);
// The longest that a reader may keep a plant waiting.
constexpr Clock::duration kMaxReadTime = std::chrono::milliseconds(1);
// The longest that a slow store may keep it waiting for a handover that can still be cancelled.
constexpr Clock::duration kMaxHandoverPause = std::chrono::milliseconds(250);
constexpr Clock::duration kStayAfterCancelling = std::chrono::seconds(2);
// The owner, if that is a stream on another replica.
constexpr std::uint64_t kStreamElsewhere = std::numeric_limits<std::uint64_t>::max();

// The caps keep one pre-empted step from making a light session look heavy.
void Track(Clock::duration sample, std::optional<Clock::duration>& typical) {
  const Clock::duration last = typical.value_or(sample);
  typical = (3 * std::min(last, 2 * sample) + std::min(sample, 2 * last)) / 4;
}

}  // namespace

std::optional<absl::Status> Slot::Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                       std::string& reply) {
  const auto arrival = request.has_reminder() ? WallClock::now() : WallClock::time_point();
  std::unique_lock lock(mutex_, std::try_to_lock);
  const bool ready = lock && Ready();
  if (!may_wait && !(ready && ExpectedStepTime() < kBrief)) return std::nullopt;
  WARY_RETURN_IF_ERROR(CheckOwner(claim));
  if (!ready) {
    lock = {};
    lock = LockOnceSettled();
    WARY_RETURN_IF_ERROR(Load());
    WARY_RETURN_IF_ERROR(CheckOwner(claim));
  }

  const bool repeat = request.sequence() == session_->sequence();
  const Clock::time_point start = Clock::now();
  last_used_.store(start, std::memory_order_relaxed);
  absl::Status status =
      request.has_reminder() ? StepReminded(request, arrival) : session_->Step(request);
  if (!status.ok()) return WithNumbers(std::move(status));
  if (claim != nullptr) stream_sequence_ = request.sequence();
  reply = session_->reply();
  if (!repeat) {
    Record(Clock::now() - start);
    feed_.Publish([&](std::string& entries) { session_->AppendWatched(request, entries); });
  }
  // A repeat on an older stream is a straggler from before its client reconnected.
  if (claim != nullptr && claim->stream != owner_ && (!repeat || claim->stream > owner_)) {
    owner_ = claim->stream;
    claim->generation = generation_;
    ++tenure_.hold().takeovers;
  }
  // The process may have been paused in mid-step. To the client that is a lost reply.
  return tenure_.Valid() ? absl::OkStatus() : LeaseHasRunOut();
}

// The session gets a plain request, so that its journal and its replies owe nothing to a clock.
absl::Status Slot::StepReminded(const v1::StepRequest& request, WallClock::time_point arrival) {
  const v1::Reminder& reminder = request.reminder();
  if (!std::isfinite(reminder.age_seconds()) || reminder.age_seconds() < 0) {
    return absl::InvalidArgumentError(absl::StrCat("reminder.age_seconds is ",
                                                   reminder.age_seconds(),
                                                   ", but it must be finite and not negative"));
  }
  v1::StepRequest plain = request;
  plain.clear_reminder();
  if (!request.setpoint().empty()) return session_->Step(plain);
  if (session_->sequence() >= reminder.sequence()) {
    absl::Status status = session_->Step(plain);
    // Unless it is a repeat, whose first attempt may be what brought the setpoint.
    if (status.ok() || request.sequence() != session_->sequence()) return status;
  }
  Remind(reminder, arrival, session_->config(), target_times_, plain);
  return session_->Step(plain);
}

absl::Status Slot::WithNumbers(absl::Status refusal) const {
  if (!absl::IsFailedPrecondition(refusal)) return refusal;
  v1::Error details;
  details.set_session_sequence(session_->sequence());
  details.set_stream_sequence(stream_sequence_);
  refusal.SetPayload(kErrorDetails, absl::Cord(details.SerializeAsString()));
  return refusal;
}

absl::Status Slot::CheckOwner(const Claim* claim) const {
  if (claim == nullptr || !Displaced(*claim)) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("another stream has taken over session \"", id_, "\""));
}

bool Slot::CatchUp(bool may_wait) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !session_ || !behind_) return true;
  if (!may_wait && catch_up_time_.value_or(kBrief) >= kBrief) return false;
  const Clock::time_point start = Clock::now();
  session_->CatchUp();
  const Clock::duration time = Clock::now() - start;
  Track(time, catch_up_time_);
  backlog_.AddWork(time);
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
  backlog_.AddWork(step_time);
  backlog_.AddStep(session_->journal_entry());
  // Whoever acts on these takes the lock, so a step need not pay for ordering them.
  condition_.store(session_->condition(), std::memory_order_relaxed);
  unsaved_.store(true, std::memory_order_relaxed);
  light_.store(ExpectedStepTime() < kLight, std::memory_order_relaxed);
  changes_.store(changes_ + 1, std::memory_order_relaxed);
}

absl::Status Slot::Read(int steps, absl::FunctionRef<absl::Status(Session&)> reader) {
  std::unique_lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  // A long read works on a copy, so that steps go on, unless there is no room for one.
  if (steps * ExpectedStepTime() <= kMaxReadTime || !memory_.Admit().ok()) return reader(*session_);
  const v1::Snapshot snapshot = session_->Save();
  lock.unlock();
  WARY_ASSIGN_OR_RETURN(const auto copy, Session::Restore(snapshot));
  return reader(*copy);
}

absl::StatusOr<v1::Snapshot> Slot::Save() {
  const std::unique_lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  return session_->Save();
}

absl::StatusOr<Slot::Fork> Slot::MakeFork() {
  std::unique_lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  const v1::Snapshot snapshot = session_->Save();
  Fork fork{.session = nullptr, .changes = changes_, .target_times = target_times_};
  lock.unlock();
  WARY_ASSIGN_OR_RETURN(fork.session, Session::Restore(snapshot));
  return fork;
}

absl::Status Slot::CheckUnchangedSince(const Fork& fork) const {
  if (fork.changes == changes_) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("session \"", id_,
                                         "\" was stepped, changed, moved or deleted meanwhile: "
                                         "stop its loop first, or train a clone"));
}

absl::Status Slot::Merge(Fork fork, std::size_t snapshot_bytes,
                         absl::FunctionRef<absl::Status(const Hold&)> write) {
  const std::lock_guard lock(mutex_);
  WARY_RETURN_IF_ERROR(CheckUnchangedSince(fork));
  if (!tenure_.Valid()) return LeaseHasRunOut();
  if (absl::Status status = write(tenure_.hold()); !status.ok()) {
    backlog_.RequireSnapshot();  // The write may have got through.
    unsaved_ = resident();
    return status;
  }
  Install(std::move(fork.session), Backlog(snapshot_bytes));
  ++changes_;
  ++updates_;
  return absl::OkStatus();
}

std::optional<v1::SessionSummary> Slot::Summarize() {
  if (!Ready()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return session_ ? std::optional(session_->Summarize(id_)) : std::nullopt;
}

absl::StatusOr<Hold> Slot::Acquire(bool wait) {
  const std::unique_lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(TakeHold(wait));
  return tenure_.hold();
}

std::unique_lock<std::mutex> Slot::LockOnceSettled() {
  std::unique_lock lock(mutex_);
  const auto settled = [this] { return !leaving_; };
  if (!settled_.wait_for(lock, kMaxHandoverPause, settled) && session_) {
    leaving_ = false;
    staying_until_ = Clock::now() + kStayAfterCancelling;
    settled_.notify_all();
  }
  settled_.wait(lock, settled);
  return lock;
}

absl::Status Slot::TakeHold(bool wait) {
  // While it is in memory a write may be under way, so only UnloadIfRevoked() can let it go.
  if (!session_ && tenure_.Revoked()) LetGo();
  if (!tenure_.begun()) {
    WARY_RETURN_IF_ERROR(tenure_.Acquire(id_, wait));
    if (tenure_.hold().takeovers > takeovers_at_leaving_) owner_ = kStreamElsewhere;
  }
  return tenure_.Valid() ? absl::OkStatus() : LeaseHasRunOut();
}

absl::Status Slot::Load() {
  WARY_RETURN_IF_ERROR(TakeHold(/*wait=*/true));
  if (!session_) {
    absl::Status status = LoadRecords();
    if (status == Moved(id_)) LetGo();
    if (status == Moved(id_) || absl::IsNotFound(status)) return status;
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
  WARY_ASSIGN_OR_RETURN(const std::vector<std::string> records, store_.Load(id_, tenure_.hold()));
  WARY_RETURN_IF_ERROR(memory_.Admit());
  v1::Snapshot snapshot;
  WARY_RETURN_IF_ERROR(Unseal(records[0], snapshot));
  WARY_ASSIGN_OR_RETURN(auto session, Session::Restore(snapshot));
  const Clock::time_point start = Clock::now();
  std::size_t replayed = 0;
  target_times_ = snapshot.target_times();
  for (const std::string& record : std::span(records).subspan(1)) {
    v1::Journal journal;
    WARY_RETURN_IF_ERROR(Unseal(record, journal));
    session->Replay(journal);
    if (journal.has_update()) target_times_ = journal.target_times();
    replayed += record.size();
  }
  Install(std::move(session), Backlog(records[0].size(), replayed, Clock::now() - start));
  return absl::OkStatus();
}

void Slot::Install(std::unique_ptr<Session> session, Backlog backlog) {
  session_ = std::move(session);
  std::swap(backlog_, backlog);  // Assignment would keep the old journal's buffer.
  unsaved_ = false;
  last_used_ = Clock::now();
  condition_ = session_ ? session_->condition() : v1::CONDITION_UNSPECIFIED;
}

void Slot::LetGo() {
  Install(nullptr, Backlog());
  if (tenure_.begun()) takeovers_at_leaving_ = tenure_.hold().takeovers;
  tenure_.End();
  ++changes_;
}

void Slot::Adopt(std::unique_ptr<Session> session, const Hold& hold, std::size_t snapshot_bytes) {
  const std::lock_guard lock(mutex_);
  // A step may have been quicker, and have opened it from the store.
  if (!tenure_.begun() || hold.fence > tenure_.hold().fence) {
    tenure_.Begin(hold);
  } else if (session_) {
    return;
  }
  Install(std::move(session), Backlog(snapshot_bytes));
  target_times_.Clear();
  ++changes_;
}

void Slot::Forget() {
  const std::lock_guard lock(mutex_);
  ++generation_;
  LetGo();
  step_time_ = catch_up_time_ = std::nullopt;
  owner_ = 0;
  stream_sequence_ = 0;
  target_times_.Clear();
  takeovers_at_leaving_ = 0;
}

void Slot::Unload(Clock::time_point idle_since) {
  const std::lock_guard lock(mutex_);
  if (IdleSince(idle_since) && backlog_.snapshot_is_current()) Install(nullptr, Backlog());
}

void Slot::UnloadIfRevoked() {
  const std::lock_guard lock(mutex_);
  if (tenure_.Revoked() && !unsaved_) LetGo();
}

bool Slot::StartHandover(const Wanted& request) {
  // A call that is opening the session may hold the lock for long, and should be served first.
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && !resident()) return false;
  if (!lock) lock.lock();
  if (tenure_.hold().fence > request.fence || Clock::now() < staying_until_) return false;
  leaving_ = true;
  return true;
}

void Slot::FinishHandover() {
  if (!leaving_) return;
  const std::lock_guard lock(mutex_);
  if (HasLeft()) LetGo();
  leaving_ = false;
  settled_.notify_all();
}

std::optional<SessionWrite> Slot::TakeChanges(Snapshots snapshots,
                                              Clock::duration replay_allowance) {
  std::unique_lock lock(mutex_);
  const bool snapshot =
      snapshots == Snapshots::kAlways
          ? !backlog_.snapshot_is_current()
          : snapshots != Snapshots::kNever && backlog_.SnapshotIsDue(replay_allowance);
  const bool journal = !backlog_.empty() && !backlog_.needs_snapshot();
  if (!session_ || !(snapshot || journal)) return std::nullopt;
  return Take(snapshot, "", std::move(lock));
}

absl::StatusOr<SessionWrite> Slot::TakeChangesAndUpdate(const v1::UpdateSessionRequest& request) {
  v1::Journal update;
  *update.mutable_update() = request;
  std::unique_lock lock(mutex_);
  WARY_RETURN_IF_ERROR(Load());
  WARY_RETURN_IF_ERROR(session_->CheckUpdate(request));
  *update.mutable_target_times() = target_times_;
  NoteUpdate(request, session_->config(), *update.mutable_target_times());
  return Take(backlog_.needs_snapshot(), update.SerializeAsString(), std::move(lock));
}

// Copies under the lock, then serialises and checksums without it.
SessionWrite Slot::Take(bool snapshot, const std::string& tail, std::unique_lock<std::mutex> lock) {
  const Hold hold = tenure_.hold();
  const v1::SessionSummary summary = session_->Summarize(id_);
  v1::Snapshot saved = snapshot ? session_->Save() : v1::Snapshot();
  *saved.mutable_target_times() = target_times_;
  if (snapshot) backlog_ = Backlog(saved.ByteSizeLong());
  const std::string journal = backlog_.TakeJournal() + tail;
  unsaved_ = false;
  lock.unlock();
  return {.id = id_,
          .hold = hold,
          .summary = summary.SerializeAsString(),
          .snapshot = snapshot ? Seal(saved.SerializeAsString()) : "",
          .journal = journal.empty() ? "" : Seal(journal)};
}

absl::Status Slot::Update(const v1::UpdateSessionRequest& request) {
  const std::lock_guard lock(mutex_);
  // Steps may have run since the update was journalled. A snapshot records the true order.
  backlog_.RequireSnapshot();
  unsaved_ = true;
  ++changes_;
  ++updates_;
  NoteUpdate(request, session_->config(), target_times_);
  return session_->Update(request);
}

void Slot::WriteFailed(const SessionWrite& write) {
  v1::Journal journal;
  const bool only_steps =
      write.snapshot.empty() && Unseal(write.journal, journal).ok() && !journal.has_update();
  const std::lock_guard lock(mutex_);
  only_steps ? backlog_.PutBack(journal.SerializeAsString()) : backlog_.RequireSnapshot();
  unsaved_ = resident();
}

void Slot::FencedOff(const Hold& hold) {
  const std::lock_guard lock(mutex_);
  if (tenure_.hold().fence == hold.fence) LetGo();
}

}  // namespace wary
