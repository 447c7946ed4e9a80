#include "server/session_table.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "server/log.h"
#include "server/snapshot.h"

namespace wary {
namespace {

constexpr std::size_t kMaxIdBytes = 128;
constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;
constexpr int kStepsPerReport = 50;
// Snapshots beyond this wait for the next checkpoint, so that they do not hold up the journals.
constexpr std::size_t kSnapshotBytesPerCheckpoint = std::size_t{8} << 20;
constexpr double kIdleSecondsWhenTight = 2;
constexpr std::chrono::seconds kReleaseDelay(2);

absl::Status CheckId(const std::string& id) {
  if (id.empty() || id.size() > kMaxIdBytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "session_id has %d bytes, but it must have 1 to %d", id.size(), kMaxIdBytes));
  }
  if (std::ranges::any_of(id, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError("session_id must have no control characters");
  }
  return absl::OkStatus();
}

std::string RandomId() {
  std::random_device random;
  return absl::StrFormat("s-%08x%08x", random(), random());
}

SessionWrite WholeSession(const std::string& id, Session& session) {
  return {.id = id,
          .summary = session.Summarize(id).SerializeAsString(),
          .snapshot = Seal(session.Save().SerializeAsString()),
          .journal = ""};
}

}  // namespace

absl::Status TooManyStreams(int limit) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("the server has its limit of %d streams (--max_streams)", limit));
}

absl::StatusOr<std::unique_ptr<SessionTable>> SessionTable::Open(std::unique_ptr<Store> store,
                                                                 const Limits& limits) {
  WARY_ASSIGN_OR_RETURN(const std::int64_t count, store->Count());
  return std::unique_ptr<SessionTable>(new SessionTable(std::move(store), limits, count));
}

std::shared_ptr<Slot> SessionTable::FindIfPresent(const std::string& id) {
  const std::shared_lock lock(slots_mutex_);
  const auto found = slots_.find(id);
  return found == slots_.end() ? nullptr : found->second;
}

absl::StatusOr<std::shared_ptr<Slot>> SessionTable::Find(const std::string& id) {
  if (auto slot = FindIfPresent(id)) return slot;
  WARY_RETURN_IF_ERROR(CheckId(id));
  const std::lock_guard lock(slots_mutex_);
  return slots_.try_emplace(id, std::make_shared<Slot>(id, *store_, memory_)).first->second;
}

std::vector<std::shared_ptr<Slot>> SessionTable::ResidentSlots() {
  const std::shared_lock lock(slots_mutex_);
  std::vector<std::shared_ptr<Slot>> slots;
  for (const auto& [id, slot] : slots_) {
    if (slot->resident()) slots.push_back(slot);
  }
  return slots;
}

absl::Status SessionTable::CheckRoom() const {
  if (count_ < limits_.max_sessions) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the server has its limit of %d sessions (--max_sessions)", limits_.max_sessions));
}

absl::StatusOr<v1::Session> SessionTable::Add(
    std::string id, absl::FunctionRef<absl::StatusOr<std::unique_ptr<Session>>()> make) {
  if (id.empty()) id = RandomId();
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  WARY_RETURN_IF_ERROR(CheckRoom());
  WARY_RETURN_IF_ERROR(memory_.Admit());
  WARY_ASSIGN_OR_RETURN(auto session, make());
  v1::Session description = session->Describe(id);
  const SessionWrite write = WholeSession(id, *session);

  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  WARY_RETURN_IF_ERROR(CheckRoom());
  WARY_RETURN_IF_ERROR(Noted(store_->Insert(write)));
  ++count_;
  slot->Adopt(std::move(session), write.snapshot.size());
  Log(Level::kInfo, "session_created", {{"session", id}});
  return description;
}

absl::StatusOr<v1::Session> SessionTable::Describe(const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  v1::Session description;
  WARY_RETURN_IF_ERROR(slot->Read(kStepsPerReport, [&](Session& session) {
    description = session.Describe(id);
    return absl::OkStatus();
  }));
  return description;
}

absl::StatusOr<v1::Snapshot> SessionTable::Save(const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  WARY_RETURN_IF_ERROR(memory_.Admit());
  return slot->Save();
}

absl::StatusOr<v1::ListSessionsResponse> SessionTable::List(
    const v1::ListSessionsRequest& request) {
  if (request.page_size() < 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("page_size is %d, but it must not be negative", request.page_size()));
  }
  const int size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  WARY_ASSIGN_OR_RETURN(auto listed, store_->List(request.page_token(), size + 1));
  v1::ListSessionsResponse response;
  if (std::ssize(listed) > size) {
    listed.pop_back();
    response.set_next_page_token(listed.back().id);
  }
  for (const auto& [id, stored] : listed) {
    v1::SessionSummary& summary = *response.add_sessions();
    const auto slot = FindIfPresent(id);
    if (auto current = slot ? slot->Summarize() : std::nullopt) {
      summary = *std::move(current);
    } else if (!summary.ParseFromString(stored)) {
      summary.Clear();
    }
    summary.set_session_id(id);
  }
  return response;
}

absl::Status SessionTable::Update(const v1::UpdateSessionRequest& request) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(request.session_id()));
  // Loads the session, and refuses a bad request, before any checkpoint has to wait.
  WARY_RETURN_IF_ERROR(
      slot->Read(0, [&](Session& session) { return session.CheckUpdate(request); }));
  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  WARY_ASSIGN_OR_RETURN(const SessionWrite write, slot->TakeChangesAndUpdate(request));
  if (absl::Status status = Noted(store_->Write({&write, 1})); !status.ok()) {
    slot->WriteFailed();
    return status;
  }
  WARY_RETURN_IF_ERROR(slot->Update(request));
  Log(Level::kInfo, "session_updated", {{"session", request.session_id()}});
  return absl::OkStatus();
}

absl::Status SessionTable::Delete(const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  WARY_RETURN_IF_ERROR(Noted(store_->Remove(id)));
  --count_;
  slot->Forget();
  ScheduleRelease();
  Log(Level::kInfo, "session_deleted", {{"session", id}});
  return absl::OkStatus();
}

absl::Status SessionTable::Merge(const std::string& id, Slot& slot, Slot::Fork fork) {
  const SessionWrite write = WholeSession(id, *fork.session);
  const std::lock_guard queued(queue_mutex_);
  const std::lock_guard lock(write_mutex_);
  WARY_RETURN_IF_ERROR(slot.Merge(std::move(fork), write.snapshot.size(),
                                  [&] { return Noted(store_->Write({&write, 1})); }));
  Log(Level::kInfo, "session_trained", {{"session", id}});
  return absl::OkStatus();
}

absl::Status SessionTable::Checkpoint() {
  {
    const std::lock_guard lock(slots_mutex_);
    std::erase_if(slots_, [](const auto& entry) {
      return entry.second.use_count() == 1 && !entry.second->resident();
    });
  }
  const std::chrono::duration<double> idle(
      memory_.Tight() ? std::min(limits_.idle_seconds, kIdleSecondsWhenTight)
                      : limits_.idle_seconds);
  const std::lock_guard lock(write_mutex_);
  if (release_time_ && *release_time_ <= Clock::now()) {
    ReleaseFreePages();
    release_time_.reset();
  }
  if (!storage_works_) WARY_RETURN_IF_ERROR(store_->Probe());
  WARY_RETURN_IF_ERROR(
      WriteChanges(Clock::now() - std::chrono::duration_cast<Clock::duration>(idle),
                   kSnapshotBytesPerCheckpoint));
  if (!storage_works_.exchange(true)) Log(Level::kInfo, "storage_recovered");
  return absl::OkStatus();
}

absl::Status SessionTable::Close() {
  const std::lock_guard lock(write_mutex_);
  // Journals go first: they are small, and enough if the process is killed before it has finished.
  absl::Status status = WriteChanges(Clock::time_point::min(), 0);
  const bool journalled = std::ranges::none_of(ResidentSlots(), &Slot::unsaved);
  while (status.ok() && !ResidentSlots().empty()) {
    status = WriteChanges(Clock::time_point::max(), kSnapshotBytesPerCheckpoint);
  }
  if (status.ok() || journalled) return absl::OkStatus();
  return {status.code(), absl::StrCat("the latest steps were not stored: ", status.message())};
}

absl::Status SessionTable::WriteChanges(Clock::time_point idle_since, std::size_t snapshot_budget) {
  const Clock::time_point start = Clock::now();
  const std::vector<std::shared_ptr<Slot>> slots = ResidentSlots();
  std::vector<SessionWrite> writes;
  std::vector<Slot*> written;
  std::size_t snapshot_bytes = 0;
  bool complete = true;
  for (const auto& slot : slots) {
    const bool idle = slot->IdleSince(idle_since);
    if (!idle && !slot->unsaved()) continue;
    const Snapshots wanted = idle ? Snapshots::kAlways : Snapshots::kWhenDue;
    auto write = slot->TakeChanges(snapshot_bytes < snapshot_budget ? wanted : Snapshots::kNever);
    if (!write) {
      complete = complete && !slot->unsaved();
      continue;
    }
    snapshot_bytes += write->snapshot.size();
    writes.push_back(*std::move(write));
    written.push_back(slot.get());
  }
  if (!writes.empty()) {
    if (absl::Status status = Noted(store_->Write(writes)); !status.ok()) {
      for (Slot* slot : written) slot->WriteFailed();
      return status;
    }
  }
  if (complete) checkpointed_ = start;
  for (const auto& slot : slots) {
    if (!slot->IdleSince(idle_since)) continue;
    slot->Unload(idle_since);
    ScheduleRelease();
  }
  return absl::OkStatus();
}

void SessionTable::ScheduleRelease() {
  if (!release_time_) release_time_ = Clock::now() + kReleaseDelay;
}

absl::Status SessionTable::Noted(absl::Status write) {
  const bool failed = !write.ok() && !absl::IsAlreadyExists(write) && !absl::IsNotFound(write);
  if (failed && storage_works_.exchange(false)) {
    Log(Level::kError, "storage_failed", {{"error", std::string(write.message())}});
  }
  return write;
}

TableStatistics SessionTable::Statistics() {
  TableStatistics statistics;
  const auto slots = ResidentSlots();
  for (const auto& slot : slots) ++statistics.sessions[slot->condition()];
  statistics.sessions[v1::CONDITION_UNSPECIFIED] =
      std::max<std::int64_t>(0, count_ - std::ssize(slots));
  statistics.checkpoint_age = Clock::now() - checkpointed_.load();
  return statistics;
}

}  // namespace wary
