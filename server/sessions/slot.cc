#include "server/sessions/slot.h"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

// The longest that a reader may keep a plant waiting.
constexpr Clock::duration kMaxReadTime = std::chrono::milliseconds(1);
// Once a step has waited this long for its session, further steps for that session are refused.
// Its client's retries would otherwise fill the threads that every session shares.
constexpr Clock::duration kMaxQueueTime = std::chrono::milliseconds(250);
// The longest that one session's learning may hold up a checkpoint of all.
constexpr Clock::duration kMaxSharedTime = std::chrono::milliseconds(50);
constexpr Clock::duration kLockPollPeriod = std::chrono::milliseconds(1);

absl::Status Busy(const std::string& id) {
  return absl::UnavailableError(absl::StrCat("session \"", id, "\" is busy: try again"));
}

}  // namespace

std::optional<absl::Status> Slot::Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                       absl::FunctionRef<void(const std::string&)> send) {
  const auto arrival = request.has_reminder() ? WallClock::now() : WallClock::time_point();
  Lock lock(mutex_, std::try_to_lock);
  const bool ready = lock && Ready();
  if (!may_wait && !(ready && pace_.StepIsBrief())) return std::nullopt;
  WARY_RETURN_IF_ERROR(CheckOwner(claim));
  if (!ready) {
    lock = {};
    WARY_ASSIGN_OR_RETURN(lock, LockForStep());
    WARY_RETURN_IF_ERROR(Load(MemoryLimit::Use::kStep));
    WARY_RETURN_IF_ERROR(CheckOwner(claim));
  }

  const bool repeat = request.sequence() == session_->sequence();
  const Clock::time_point start = Clock::now();
  if (!repeat) WARY_RETURN_IF_ERROR(memory_.AdmitGrowth(session_->steps(), start));
  session_->AllowGrowth(memory_.MayGrow(session_->steps(), start));
  last_used_.store(start, std::memory_order_relaxed);
  bool sent = false;
  const auto answered = [&] {
    if (!repeat) Record(start);
    if (claim != nullptr && ownership_.NoteStep(*claim, request.sequence(), repeat)) {
      tenure_.NoteTakeover();
    }
    // The process may have been paused in mid-step. To the client that is a lost reply.
    sent = tenure_.Valid();
    if (sent) send(session_->reply());
  };
  absl::Status status = request.has_reminder() ? StepReminded(request, arrival, answered)
                                               : session_->Step(request, answered);
  if (!status.ok()) return WithNumbers(std::move(status));
  if (!repeat) {
    backlog_.AddStep(session_->journal_entry());
    feed_.Publish([&](std::string& entries) { session_->AppendWatched(request, entries); });
  }
  return sent ? absl::OkStatus() : LeaseHasRunOut();
}

// The session gets a plain request, so that its journal and its replies owe nothing to a clock.
absl::Status Slot::StepReminded(const v1::StepRequest& request, WallClock::time_point arrival,
                                absl::FunctionRef<void()> answered) {
  const v1::Reminder& reminder = request.reminder();
  if (!std::isfinite(reminder.age_seconds()) || reminder.age_seconds() < 0) {
    return absl::InvalidArgumentError(absl::StrCat("reminder.age_seconds is ",
                                                   reminder.age_seconds(),
                                                   ", but it must be finite and not negative"));
  }
  v1::StepRequest plain = request;
  plain.clear_reminder();
  if (!request.setpoint().empty()) return session_->Step(plain, answered);
  if (session_->sequence() >= reminder.sequence()) {
    absl::Status status = session_->Step(plain, answered);
    // Unless it is a repeat, whose first attempt may be what brought the setpoint.
    if (status.ok() || request.sequence() != session_->sequence()) return status;
  }
  Remind(reminder, arrival, session_->config(), target_times_, plain);
  return session_->Step(plain, answered);
}

absl::Status Slot::WithNumbers(absl::Status refusal) const {
  if (!absl::IsFailedPrecondition(refusal) && !absl::IsOutOfRange(refusal)) return refusal;
  v1::Error details;
  details.set_session_sequence(session_->sequence());
  details.set_stream_sequence(ownership_.sequence());
  // Cord's constructor from a string has one name under GCC and another under clang 18 or later.
  refusal.SetPayload(kErrorDetails, absl::Cord(absl::string_view(details.SerializeAsString())));
  return refusal;
}

absl::Status Slot::CheckOwner(const Claim* claim) const {
  if (claim == nullptr || !ownership_.Displaced(*claim)) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("another stream has taken over session \"", id_, "\""));
}

bool Slot::CatchUp(bool may_wait) {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock || !session_ || !pace_.behind()) return true;
  if (!may_wait && !pace_.CatchUpIsBrief()) return false;
  const Clock::time_point start = Clock::now();
  session_->AllowGrowth(memory_.MayGrow(session_->steps(), start));
  session_->CatchUp();
  const Clock::duration time = Clock::now() - start;
  pace_.NoteCatchUp(time);
  backlog_.AddWork(time);
  return true;
}

void Slot::Record(Clock::time_point start) {
  const Clock::duration time = Clock::now() - start;
  pace_.NoteStep(start, time);
  backlog_.AddWork(time);
  NoteUnsaved(start);
  // Whoever acts on these takes the lock, so a step need not pay for ordering them.
  const v1::Condition condition = session_->condition();
  condition_.store(condition, std::memory_order_relaxed);
  alarms_.Note(condition);
  changes_.store(changes_ + 1, std::memory_order_relaxed);
}

void Slot::NoteUnsaved(Clock::time_point time) {
  if (!unsaved()) unsaved_since_ = time;
}

std::optional<absl::Status> Slot::Read(
    int steps, absl::FunctionRef<std::optional<absl::Status>(Session&)> reader) {
  const Lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  // A fork would keep the plant waiting no less than one step does.
  if ((steps - 1) * pace_.NextStepTime() > kMaxReadTime) return std::nullopt;
  return reader(*session_);
}

absl::StatusOr<v1::Snapshot> Slot::Save() {
  const Lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  return session_->Save();
}

absl::StatusOr<Slot::Fork> Slot::MakeFork() {
  const std::lock_guard one_at_a_time(fork_mutex_);
  WARY_RETURN_IF_ERROR(memory_.Admit());
  Lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(Load());
  const v1::Snapshot snapshot = session_->SaveForCopy();
  Fork fork{.session = nullptr, .version = version(), .target_times = target_times_};
  lock.unlock();
  WARY_ASSIGN_OR_RETURN(fork.session, Session::Restore(snapshot));
  return fork;
}

absl::Status Slot::CheckUnchangedSince(const Fork& fork) const {
  if (fork.version == version()) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("session \"", id_,
                                         "\" was stepped, changed, moved or deleted meanwhile: "
                                         "stop its loop first, or train a clone"));
}

absl::Status Slot::Merge(Fork fork, SessionWrite whole, Writer write) {
  Lock lock = LockForWriter(/*may_wait=*/true);
  WARY_RETURN_IF_ERROR(CheckUnchangedSince(fork));
  if (!tenure_.Valid()) return LeaseHasRunOut();
  whole.hold = tenure_.hold();
  if (absl::Status status = write(whole); !status.ok()) {
    lock.unlock();
    WriteFailed(whole);
    return status;
  }
  Install(std::move(fork.session), Backlog(whole.snapshot.size()));
  ++changes_;
  ++updates_;
  return absl::OkStatus();
}

std::optional<v1::SessionSummary> Slot::Summarize(Clock::time_point deadline) {
  Lock lock(mutex_, std::defer_lock);
  while (Ready() && !lock.try_lock() && Clock::now() < deadline) {
    std::this_thread::sleep_for(kLockPollPeriod);
  }
  return lock && session_ ? std::optional(session_->Summarize(id_)) : std::nullopt;
}

absl::StatusOr<Hold> Slot::Acquire(bool wait) {
  const Lock lock = LockOnceSettled();
  WARY_RETURN_IF_ERROR(TakeHold(wait));
  return tenure_.hold();
}

Slot::Lock Slot::LockOnceSettled() {
  for (;;) {
    tenure_.AwaitHandover();
    if (Lock lock(mutex_); !tenure_.leaving()) return lock;
  }
}

// One step at a time waits for the lock itself, and the others for its place.
absl::StatusOr<Slot::Lock> Slot::LockForStep() {
  constexpr Clock::time_point kNobody = Clock::time_point::max();
  for (Clock::time_point since = kNobody;
       !step_waiting_since_.compare_exchange_strong(since, Clock::now()); since = kNobody) {
    if (Clock::now() - since > kMaxQueueTime) return Busy(id_);
    std::this_thread::sleep_for(kLockPollPeriod);
  }
  Lock lock = LockOnceSettled();
  step_waiting_since_ = kNobody;
  return lock;
}

// Whoever gets the lock this way finds any failed write back in the backlog.
Slot::Lock Slot::LockForWriter(bool may_wait) {
  Lock lock = may_wait ? Lock(mutex_) : Lock(mutex_, std::try_to_lock);
  if (!lock || !failed_) return lock;
  if (session_ && failed_->fence == tenure_.hold().fence) {
    failed_->journal ? backlog_.PutBack(*failed_->journal) : backlog_.RequireSnapshot();
  } else if (backlog_.empty()) {
    unsaved_since_ = kSaved;
  }
  failed_.reset();
  return lock;
}

absl::Status Slot::TakeHold(bool wait) {
  if (session_ && !tenure_.begun()) Install(nullptr, Backlog());
  // While it is in memory a write may be under way, so only a writer can end its tenure.
  if (!session_) {
    WARY_ASSIGN_OR_RETURN(const bool taken_over, tenure_.Secure(wait));
    if (taken_over) ownership_.PassToAnotherReplica();
  }
  return tenure_.Valid() ? absl::OkStatus() : LeaseHasRunOut();
}

absl::Status Slot::Load(MemoryLimit::Use use) {
  WARY_RETURN_IF_ERROR(TakeHold(/*wait=*/true));
  if (!session_) {
    absl::Status status = LoadRecords(use);
    if (status == Moved(id_)) tenure_.Lose(tenure_.hold());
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

absl::Status Slot::LoadRecords(MemoryLimit::Use use) {
  WARY_ASSIGN_OR_RETURN(const std::vector<std::string> records, store_.Load(id_, tenure_.hold()));
  WARY_RETURN_IF_ERROR(memory_.Admit(use));
  v1::Snapshot snapshot;
  WARY_RETURN_IF_ERROR(Unseal(records[0], snapshot));
  WARY_ASSIGN_OR_RETURN(auto session, Session::Restore(snapshot));
  const Clock::time_point start = Clock::now();
  std::size_t replayed = 0;
  target_times_ = snapshot.target_times();
  std::vector<v1::Journal> journals;
  for (const std::string& record : std::span(records).subspan(1)) {
    v1::Journal& journal = journals.emplace_back();
    WARY_RETURN_IF_ERROR(Unseal(record, journal));
    if (journal.has_update()) target_times_ = journal.target_times();
    replayed += record.size();
  }
  WARY_ASSIGN_OR_RETURN(const int passed_over, session->Replay(journals));
  if (session->rebuilt()) {
    Log(passed_over > 0 ? Level::kWarning : Level::kInfo, "session_rebuilt",
        {{"session", id_}, {"steps_passed_over", absl::StrCat(passed_over)}});
  }
  Install(std::move(session), Backlog(records[0].size(), replayed, Clock::now() - start));
  return absl::OkStatus();
}

void Slot::Install(std::unique_ptr<Session> session, Backlog backlog) {
  session_ = std::move(session);
  std::swap(backlog_, backlog);  // Assignment would keep the old journal's buffer.
  unsaved_since_ = kSaved;
  last_used_ = Clock::now();
  condition_ = session_ ? session_->condition() : v1::CONDITION_UNSPECIFIED;
}

void Slot::Adopt(std::unique_ptr<Session> session, const Hold& hold, std::size_t snapshot_bytes) {
  const Lock lock = LockForWriter(/*may_wait=*/true);
  // A step may have been quicker, and have opened it from the store.
  if (!tenure_.Adopt(hold) && session_) return;
  Install(std::move(session), Backlog(snapshot_bytes));
  target_times_.Clear();
  ++changes_;
}

void Slot::Forget() {
  const Lock lock = LockForWriter(/*may_wait=*/true);
  ownership_.Forget();
  Install(nullptr, Backlog());
  tenure_.Forget();
  pace_.Forget();
}

bool Slot::Unload(Clock::time_point idle_since, bool may_wait) {
  const Lock lock = LockForWriter(may_wait);
  if (!lock) return false;
  if (!tenure_.begun() || (IdleSince(idle_since) && backlog_.snapshot_is_current())) {
    Install(nullptr, Backlog());
  }
  return !session_;
}

absl::StatusOr<std::optional<SessionWrite>> Slot::TakeChanges(Snapshots snapshots,
                                                              Clock::duration replay_allowance,
                                                              bool may_wait) {
  Lock lock = LockForWriter(may_wait);
  if (!lock) return Busy(id_);
  const bool snapshot =
      snapshots == Snapshots::kAlways
          ? !backlog_.snapshot_is_current()
          : snapshots != Snapshots::kNever && backlog_.SnapshotIsDue(replay_allowance);
  const bool journal = !backlog_.empty() && !backlog_.needs_snapshot();
  if (!session_ || !tenure_.begun() || !(snapshot || journal)) return std::nullopt;
  // A snapshot first does the learning that the last step left for later.
  if (snapshot && !may_wait && pace_.behind() && pace_.NextStepTime() > kMaxSharedTime) {
    return Busy(id_);
  }
  return Take(snapshot, "", std::move(lock));
}

absl::Status Slot::Update(const v1::UpdateSessionRequest& request, Writer write) {
  Lock lock = LockForWriter(/*may_wait=*/true);
  WARY_RETURN_IF_ERROR(Load());
  WARY_RETURN_IF_ERROR(session_->CheckUpdate(request));
  v1::Journal update;
  *update.mutable_update() = request;
  *update.mutable_target_times() = target_times_;
  NoteUpdate(request, session_->config(), *update.mutable_target_times());
  const SessionWrite changes =
      Take(backlog_.needs_snapshot(), update.SerializeAsString(), std::move(lock));
  if (absl::Status status = write(changes); !status.ok()) {
    WriteFailed(changes);
    return status;
  }

  lock = Lock(mutex_);
  NoteUpdate(request, session_->config(), target_times_);
  absl::Status status = session_->Update(request);
  // Steps may have run since the update was journalled. A snapshot records the true order.
  backlog_.RequireSnapshot();
  NoteUnsaved(Clock::now());
  ++changes_;
  ++updates_;
  return status;
}

// Copies under the lock, then serialises and checksums without it.
SessionWrite Slot::Take(bool snapshot, const std::string& tail, Lock lock) {
  const Hold hold = tenure_.hold();
  const v1::SessionSummary summary = session_->Summarize(id_);
  v1::Snapshot saved = snapshot ? session_->Save() : v1::Snapshot();
  *saved.mutable_target_times() = target_times_;
  if (snapshot) backlog_ = Backlog(saved.ByteSizeLong());
  const std::string journal = backlog_.TakeJournal() + tail;
  unsaved_since_ = kSaved;
  lock.unlock();
  return {.id = id_,
          .hold = hold,
          .summary = summary.SerializeAsString(),
          .snapshot = snapshot ? Seal(saved.SerializeAsString()) : "",
          .journal = journal.empty() ? "" : Seal(journal)};
}

void Slot::WriteFailed(const SessionWrite& write) {
  v1::Journal journal;
  const bool only_steps =
      write.snapshot.empty() && Unseal(write.journal, journal).ok() && !journal.has_update();
  failed_ = {.fence = write.hold.fence,
             .journal = only_steps ? std::optional(journal.SerializeAsString()) : std::nullopt};
  unsaved_since_ = Clock::time_point::min();
  LockForWriter(/*may_wait=*/false);
}

}  // namespace wary
