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
constexpr double kIdleSecondsWhenTight = 2;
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
  slots_.Prune();
  const Clock::duration idle =
      FromSeconds(memory_.Tight() ? std::min(idle_seconds_, kIdleSecondsWhenTight) : idle_seconds_);
  const std::lock_guard lock(write_mutex_);
  if (release_time_ && *release_time_ <= Clock::now()) {
    ReleaseFreePages();
    release_time_.reset();
  }
  if (!storage_works_) WARY_RETURN_IF_ERROR(store_.Probe());
  const Clock::time_point start = Clock::now();
  WARY_ASSIGN_OR_RETURN(const bool complete,
                        WriteChanges(slots_.Resident(), start - idle, kSnapshotBytesPerCheckpoint));
  if (complete) checkpointed_ = start;
  if (!storage_works_.exchange(true)) Log(Level::kInfo, "storage_recovered");
  if (!store_.lease().shared()) return absl::OkStatus();

  for (const auto& slot : slots_.Select([](const Slot& any) { return any.tenure().Revoked(); })) {
    slot->UnloadIfRevoked();
    ScheduleRelease();
  }
  if (start >= recount_time_) {
    WARY_ASSIGN_OR_RETURN(count_, store_.Count());
    recount_time_ = start + kRecountPeriod;
  }
  return absl::OkStatus();
}

absl::Status Checkpointer::HandOver(const std::vector<Wanted>& requests) {
  if (requests.empty() || !storage_works_) return absl::OkStatus();
  const std::lock_guard lock(write_mutex_);
  Slots leaving;
  std::vector<Wanted> started;
  for (const Wanted& request : requests) {
    auto slot = slots_.FindOrAdd(request.id);
    if (!slot->StartHandover(request)) continue;
    leaving.push_back(std::move(slot));
    started.push_back(request);
  }
  // Always a snapshot: it opens faster, and a newer build might replay a journal differently.
  absl::Status status =
      WriteChanges(leaving, Clock::time_point::max(), std::numeric_limits<std::size_t>::max())
          .status();
  std::vector<Wanted> granted;
  for (std::size_t i = 0; i < leaving.size(); ++i) {
    if (leaving[i]->HasLeft()) granted.push_back(started[i]);
  }
  status.Update(Noted(store_.Release(granted)));
  for (const auto& slot : leaving) slot->FinishHandover();
  return status;
}

absl::Status Checkpointer::Close() {
  const auto write_all = [this](Clock::time_point idle_since, std::size_t snapshot_budget) {
    const std::lock_guard lock(write_mutex_);
    return WriteChanges(slots_.Resident(), idle_since, snapshot_budget).status();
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

absl::StatusOr<bool> Checkpointer::WriteChanges(const Slots& slots, Clock::time_point idle_since,
                                                std::size_t snapshot_budget) {
  std::vector<SessionWrite> writes;
  std::vector<Slot*> written;
  std::size_t snapshot_bytes = 0;
  bool complete = true;
  for (const auto& slot : slots) {
    const bool idle = slot->IdleSince(idle_since);
    if (!idle && !slot->unsaved()) continue;
    const Snapshots wanted = idle ? Snapshots::kAlways : Snapshots::kWhenDue;
    auto write = slot->TakeChanges(snapshot_bytes < snapshot_budget ? wanted : Snapshots::kNever,
                                   kReplayTime / std::ssize(slots));
    if (!write) {
      complete = complete && !slot->unsaved();
      continue;
    }
    snapshot_bytes += write->snapshot.size();
    writes.push_back(*std::move(write));
    written.push_back(slot.get());
  }
  if (!writes.empty()) {
    const auto refused = store_.Write(writes);
    if (!refused.ok()) {
      for (std::size_t i = 0; i < writes.size(); ++i) written[i]->WriteFailed(writes[i]);
      return Noted(refused.status());
    }
    const absl::flat_hash_set<std::string> fenced_off(refused->begin(), refused->end());
    for (std::size_t i = 0; i < writes.size(); ++i) {
      if (!fenced_off.contains(writes[i].id)) continue;
      written[i]->FencedOff(writes[i].hold);
      Log(Level::kWarning, "write_fenced_off", {{"session", writes[i].id}});
    }
  }
  for (const auto& slot : slots) {
    if (!slot->IdleSince(idle_since)) continue;
    slot->Unload(idle_since);
    ScheduleRelease();
  }
  return complete;
}

absl::Status Checkpointer::InOrder(absl::FunctionRef<absl::Status()> change) {
  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  return change();
}

absl::Status Checkpointer::Noted(absl::Status write) {
  const bool failed = !write.ok() && !absl::IsAlreadyExists(write) && !absl::IsNotFound(write);
  if (failed && storage_works_.exchange(false)) {
    Log(Level::kError, "storage_failed", {{"error", std::string(write.message())}});
  }
  return write;
}

void Checkpointer::ScheduleRelease() {
  if (!release_time_) release_time_ = Clock::now() + kReleaseDelay;
}

}  // namespace wary
