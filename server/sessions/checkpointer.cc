#include "server/sessions/checkpointer.h"

#include <algorithm>
#include <limits>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"

namespace wary {
namespace {

using std::chrono::milliseconds;

// A crash loses at most this much, plus the time that a checkpoint takes. A shared database takes a
// row per session and checkpoint from every replica, and so gets fewer.
constexpr milliseconds kCheckpointPeriod(200);
constexpr milliseconds kSharedCheckpointPeriod(400);
constexpr milliseconds kRetryPeriod(1000);
// Lets waiting calls and handovers have the store even if checkpoints are overrunning.
constexpr milliseconds kShortestPause(10);
// Snapshots beyond this wait for the next checkpoint, so that they do not hold up the journals.
constexpr std::size_t kSnapshotBytesPerCheckpoint = std::size_t{8} << 20;
// What opening the sessions after a crash may spend on replay, all together.
constexpr Clock::duration kReplayTime = milliseconds(500);
// Their plants wait while they are written together.
constexpr std::size_t kSessionsPerHandover = 32;
// When memory is tight, a session that no plant is running on leaves it after this long.
constexpr std::chrono::seconds kIdleWhenTight(2);
constexpr std::chrono::seconds kReleaseDelay(2);
constexpr std::chrono::seconds kRecountPeriod(5);
// Lets a database restart before a stopping replica gives up its last steps.
constexpr std::chrono::seconds kLastWritePatience(20);

}  // namespace

void Checkpointer::Run(const std::stop_token& stop) {
  Lease& lease = store_.lease();
  const milliseconds period = lease.shared() ? kSharedCheckpointPeriod : kCheckpointPeriod;
  while (!stop.stop_requested()) {
    const Clock::time_point start = Clock::now();
    const Clock::time_point due = start + (Checkpoint().ok() ? period : kRetryPeriod);
    const Clock::time_point next = std::max(due, Clock::now() + kShortestPause);
    // A handover that fails is asked for again.
    while (!stop.stop_requested() && Clock::now() < next) {
      HandOver(lease.TakeWanted(kSessionsPerHandover, next, stop)).IgnoreError();
    }
  }
}

absl::Status Checkpointer::Checkpoint() {
  const Clock::time_point start = Clock::now();
  const Clock::time_point idle_since = start - FromSeconds(idle_seconds_);
  const Clock::time_point early =
      memory_.Tight() ? std::max(idle_since, start - kIdleWhenTight) : idle_since;
  const Slots slots = slots_.Sweep(idle_since);
  for (const auto& slot : slots) slot->LogAlarms(start);
  if (release_time_.load() <= start) {
    release_time_ = Clock::time_point::max();
    ReleaseFreePages();
  }
  const bool recovering = !storage_works_;
  if (recovering) WARY_RETURN_IF_ERROR(InOrder([this] { return store_.Probe(); }));

  Tasks tasks;
  for (const auto& slot : slots) {
    const Clock::time_point since = slot->pace().Running(start) ? idle_since : early;
    if (slot->unsaved() || slot->IdleSince(since) || !slot->tenure().Valid()) {
      Add(slot, since, tasks);
    }
  }
  Plan plan{.snapshot_budget = kSnapshotBytesPerCheckpoint,
            .replay_allowance = kReplayTime / std::max<std::ptrdiff_t>(1, std::ssize(slots))};
  WARY_RETURN_IF_ERROR(WriteChanges(tasks, plan));
  Clock::time_point stored_until = start;
  for (const auto& slot : slots) stored_until = std::min(stored_until, slot->unsaved_since());
  checkpointed_ = std::max(checkpointed_.load(), stored_until);
  plan.may_wait = true;
  for (Task& task : tasks) {
    if (!task.busy) continue;
    SetAside(std::move(task), [this, plan](Tasks& one) mutable { return WriteChanges(one, plan); });
  }
  tasks.clear();
  if (recovering && !storage_works_.exchange(true)) Log(Level::kInfo, "storage_recovered");

  if (store_.lease().shared() && start >= recount_time_) {
    const std::lock_guard lock(write_mutex_);
    WARY_ASSIGN_OR_RETURN(count_, store_.Count());
    recount_time_ = start + kRecountPeriod;
  }
  return absl::OkStatus();
}

absl::Status Checkpointer::HandOver(const std::vector<Wanted>& requests) {
  if (requests.empty() || !storage_works_) return absl::OkStatus();
  Tasks tasks;
  for (const Wanted& request : requests) {
    const auto slot = slots_.FindOrAdd(request.id);
    std::unique_lock turn(slot->turn(), std::try_to_lock);
    if (!turn || !slot->tenure().StartHandover(request)) continue;
    tasks.push_back({slot, std::move(turn), Clock::time_point::max(), request});
  }
  absl::Status status = Grant(tasks, /*may_wait=*/false);
  for (Task& task : tasks) {
    // One that is busy being opened is wanted here too, and is served first.
    if (status.ok() && task.busy && task.slot->resident()) {
      SetAside(std::move(task), [this](Tasks& one) { return Grant(one, /*may_wait=*/true); });
    } else if (task.busy) {
      task.slot->tenure().FinishHandover();
    }
  }
  return status;
}

// Finishes the handovers, but for those of busy sessions.
absl::Status Checkpointer::Grant(Tasks& tasks, bool may_wait) {
  // Always a snapshot: it opens faster than a journal.
  Plan plan{.snapshot_budget = std::numeric_limits<std::size_t>::max(), .may_wait = may_wait};
  absl::Status status = WriteChanges(tasks, plan);
  std::vector<Wanted> granted;
  for (const Task& task : tasks) {
    if (task.unloaded && task.slot->tenure().CommitHandover(task.request)) {
      granted.push_back(task.request);
    }
  }
  {
    const std::lock_guard lock(write_mutex_);
    status.Update(Noted(store_.Release(granted)));
  }
  for (const Task& task : tasks) {
    if (!task.busy) task.slot->tenure().FinishHandover();
  }
  return status;
}

absl::Status Checkpointer::Close() {
  const auto write_all = [this](Clock::time_point idle_since, std::size_t snapshot_budget) {
    set_aside_.clear();
    const Slots slots = slots_.Resident();
    Tasks tasks;
    for (const auto& slot : slots) Add(slot, idle_since, tasks);
    Plan plan{
        .snapshot_budget = snapshot_budget, .replay_allowance = kReplayTime, .may_wait = true};
    return WriteChanges(tasks, plan);
  };
  // Journals go first: they are small, and enough if the process is killed before it has finished.
  absl::Status status = write_all(Clock::time_point::min(), 0);
  const auto all_stored = [this] {
    return std::ranges::none_of(slots_.Resident(), &Slot::unsaved);
  };
  const Clock::time_point end = Clock::now() + kLastWritePatience;
  while (store_.lease().shared() && !all_stored() && (status.ok() || Clock::now() < end)) {
    if (!status.ok()) std::this_thread::sleep_for(kSharedCheckpointPeriod);
    status = write_all(Clock::time_point::min(), kSnapshotBytesPerCheckpoint);
  }
  if (status.ok()) storage_works_ = true;
  const bool journalled = all_stored();
  // Then the sessions whose plants are already waiting at another replica.
  while (status.ok() && !slots_.Resident().empty()) {
    const auto wanted = store_.lease().TakeWanted(kSessionsPerHandover, Clock::now(), {});
    status = wanted.empty() ? write_all(Clock::time_point::max(), kSnapshotBytesPerCheckpoint)
                            : HandOver(wanted);
  }
  if (status.ok() || journalled) return absl::OkStatus();
  return {status.code(), absl::StrCat("the latest steps were not stored: ", status.message())};
}

// Whoever else has the turn is writing the session already.
void Checkpointer::Add(const std::shared_ptr<Slot>& slot, Clock::time_point idle_since,
                       Tasks& tasks) {
  std::unique_lock turn(slot->turn(), std::try_to_lock);
  if (turn) tasks.push_back({slot, std::move(turn), idle_since, {}});
}

absl::Status Checkpointer::WriteChanges(Tasks& tasks, Plan& plan) {
  std::vector<SessionWrite> writes;
  std::vector<Slot*> written;
  const auto take = [&](Task& task) {
    const Snapshots wanted =
        task.slot->IdleSince(task.idle_since) ? Snapshots::kAlways : Snapshots::kWhenDue;
    auto changes = task.slot->TakeChanges(plan.snapshot_budget > 0 ? wanted : Snapshots::kNever,
                                          plan.replay_allowance, plan.may_wait);
    task.busy = !changes.ok();
    if (task.busy || !changes->has_value()) return;
    writes.push_back(**std::move(changes));
    written.push_back(task.slot.get());
    plan.snapshot_budget -= std::min(plan.snapshot_budget, writes.back().snapshot.size());
  };
  std::ranges::for_each(tasks, take);
  for (Task& task : tasks) {
    if (task.busy) take(task);  // Most were only in mid-step.
  }
  WARY_RETURN_IF_ERROR(Write(writes, written));

  for (Task& task : tasks) {
    if (task.busy) continue;
    Slot& slot = *task.slot;
    if (slot.tenure().Revoked() && !slot.unsaved()) slot.tenure().EndIfRevoked();
    if (slot.tenure().begun() && !slot.IdleSince(task.idle_since)) continue;
    task.unloaded = slot.Unload(task.idle_since, plan.may_wait);
    ScheduleRelease();
  }
  return absl::OkStatus();
}

absl::Status Checkpointer::Write(const std::vector<SessionWrite>& writes,
                                 const std::vector<Slot*>& slots) {
  if (writes.empty()) return absl::OkStatus();
  std::unique_lock lock(write_mutex_);
  const auto refused = store_.Write(writes);
  lock.unlock();
  if (!refused.ok()) {
    for (std::size_t i = 0; i < writes.size(); ++i) slots[i]->WriteFailed(writes[i]);
    return Noted(refused.status());
  }
  const absl::flat_hash_set<std::string> fenced_off(refused->begin(), refused->end());
  for (std::size_t i = 0; i < writes.size(); ++i) {
    if (!fenced_off.contains(writes[i].id)) continue;
    slots[i]->tenure().Lose(writes[i].hold);
    Log(Level::kWarning, "write_fenced_off", {{"session", writes[i].id}});
  }
  return absl::OkStatus();
}

// The task keeps its turn, so a session has at most one such thread. A failure has been noted.
void Checkpointer::SetAside(Task task, std::function<absl::Status(Tasks&)> work) {
  std::erase_if(set_aside_, [](const std::future<void>& done) {
    return done.wait_for(Clock::duration::zero()) == std::future_status::ready;
  });
  const auto run = [work = std::move(work)](Task own) {
    Tasks one;
    one.push_back(std::move(own));
    work(one).IgnoreError();
  };
  set_aside_.push_back(std::async(std::launch::async, run, std::move(task)));
}

absl::Status Checkpointer::InOrder(absl::FunctionRef<absl::Status()> write) {
  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  return write();
}

absl::Status Checkpointer::Noted(absl::Status write) {
  const bool failed = !write.ok() && !absl::IsAlreadyExists(write) && !absl::IsNotFound(write);
  if (failed && storage_works_.exchange(false)) {
    Log(Level::kError, "storage_failed", {{"error", std::string(write.message())}});
  }
  return write;
}

void Checkpointer::ScheduleRelease() {
  Clock::time_point none = Clock::time_point::max();
  release_time_.compare_exchange_strong(none, Clock::now() + kReleaseDelay);
}

}  // namespace wary
