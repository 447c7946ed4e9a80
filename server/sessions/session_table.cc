#include "server/sessions/session_table.h"

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "proto/files.h"
#include "server/ops/log.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;
constexpr int kStepsPerReport = 50;
// After this, a listing gives the stored summaries of busy sessions.
constexpr std::chrono::milliseconds kListingPatience(100);
// A linear session of up to this many states opens in about 10 ms.
constexpr int kMostStatesQuickToOpen = 16;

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

SessionWrite WholeSession(const std::string& id, Session& session, const TargetTimes& times) {
  v1::Snapshot snapshot = session.Save();
  *snapshot.mutable_target_times() = times;
  return {.id = id,
          .hold = {},
          .summary = session.Summarize(id).SerializeAsString(),
          .snapshot = Seal(snapshot.SerializeAsString()),
          .journal = ""};
}

}  // namespace

absl::StatusOr<std::unique_ptr<SessionTable>> SessionTable::Open(std::unique_ptr<Store> store,
                                                                 const Limits& limits) {
  std::unique_ptr<SessionTable> table(new SessionTable(std::move(store), limits));
  WARY_ASSIGN_OR_RETURN(table->checkpointer_.count(), table->store_->Count());
  return table;
}

absl::StatusOr<std::shared_ptr<Slot>> SessionTable::Find(const std::string& id) {
  if (auto slot = slots_.Find(id)) return slot;
  WARY_RETURN_IF_ERROR(CheckId(id));
  return slots_.FindOrAdd(id);
}

absl::Status SessionTable::CheckRoom() {
  if (checkpointer_.count() < limits_.max_sessions) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the server has its limit of %d sessions (--max_sessions)", limits_.max_sessions));
}

absl::StatusOr<v1::Session> SessionTable::Add(
    std::string id, absl::FunctionRef<absl::StatusOr<std::unique_ptr<Session>>()> make) {
  if (id.empty()) id = RandomId();
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  if (!lease().Runs()) return LeaseHasRunOut();
  WARY_RETURN_IF_ERROR(CheckRoom());
  WARY_RETURN_IF_ERROR(memory_.Admit());
  WARY_ASSIGN_OR_RETURN(auto session, make());
  v1::Session description = session->Describe(id);
  const SessionWrite write = WholeSession(id, *session, {});

  const std::lock_guard turn(slot->turn());
  absl::StatusOr<Hold> hold;
  const auto insert = [&] {
    WARY_RETURN_IF_ERROR(CheckRoom());
    hold = store_->Insert(write);
    if (hold.ok()) ++checkpointer_.count();
    return checkpointer_.Noted(hold.status());
  };
  WARY_RETURN_IF_ERROR(checkpointer_.InOrder(insert));
  slot->Adopt(std::move(session), *hold, write.snapshot.size());
  Log(Level::kInfo, "session_created", {{"session", id}});
  return description;
}

absl::StatusOr<v1::Session> SessionTable::Describe(const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  v1::Session description;
  const auto describe = [&](Session& session) {
    description = session.Describe(id);
    return absl::OkStatus();
  };
  std::optional<absl::Status> status = slot->Read(kStepsPerReport, describe);
  if (!status) {
    // Without room for a fork the plant waits, since a report's work is bounded.
    const absl::StatusOr<Slot::Fork> fork = slot->MakeFork();
    status = fork.ok() ? describe(*fork->session) : slot->Read(0, describe);
  }
  WARY_RETURN_IF_ERROR(status.value_or(absl::OkStatus()));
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
  const Clock::time_point deadline = Clock::now() + kListingPatience;
  for (const auto& [id, stored] : listed) {
    v1::SessionSummary& summary = *response.add_sessions();
    const auto slot = slots_.Find(id);
    if (auto current = slot ? slot->Summarize(deadline) : std::nullopt) {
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
  const std::lock_guard turn(slot->turn());
  WARY_RETURN_IF_ERROR(slot->Update(request, std::bind_front(&SessionTable::Write, this)));
  Log(Level::kInfo, "session_updated", {{"session", request.session_id()}});
  return absl::OkStatus();
}

absl::Status SessionTable::Delete(const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const auto slot, Find(id));
  const std::lock_guard turn(slot->turn());
  WARY_ASSIGN_OR_RETURN(const Hold hold, slot->Acquire(/*wait=*/true));
  const auto remove = [&] {
    absl::Status status = store_->Remove(id, hold);
    if (absl::IsNotFound(status) || status == Moved(id)) {
      slot->tenure().Lose(hold);
      return status;
    }
    if (status.ok()) {
      --checkpointer_.count();
    } else {  // It may have got through. If so, the next checkpoint is fenced off.
      slot->WriteFailed({.id = id, .hold = hold, .summary = "", .snapshot = "", .journal = ""});
    }
    return checkpointer_.Noted(status);
  };
  WARY_RETURN_IF_ERROR(checkpointer_.InOrder(remove));
  slot->Forget();
  checkpointer_.ScheduleRelease();
  Log(Level::kInfo, "session_deleted", {{"session", id}});
  return absl::OkStatus();
}

absl::Status SessionTable::Merge(const std::string& id, Slot& slot, Slot::Fork fork) {
  SessionWrite write = WholeSession(id, *fork.session, fork.target_times);
  const std::lock_guard turn(slot.turn());
  WARY_RETURN_IF_ERROR(
      slot.Merge(std::move(fork), std::move(write), std::bind_front(&SessionTable::Write, this)));
  Log(Level::kInfo, "session_trained", {{"session", id}});
  return absl::OkStatus();
}

absl::Status SessionTable::Write(const SessionWrite& write) {
  return checkpointer_.InOrder([&] {
    const auto refused = store_->Write({&write, 1});
    WARY_RETURN_IF_ERROR(checkpointer_.Noted(refused.status()));
    return refused->empty() ? absl::OkStatus() : Moved(write.id);
  });
}

// A failure is left for the session's own calls to meet.
void SessionTable::OpenAhead(const std::stop_token& stop) {
  if (lease().shared()) return;
  v1::ListSessionsRequest request;
  do {
    const absl::StatusOr<v1::ListSessionsResponse> page = List(request);
    if (!page.ok()) return;
    for (const v1::SessionSummary& session : page->sessions()) {
      const bool quick = session.approximator() != v1::APPROXIMATOR_RBF &&
                         session.state_count() <= kMostStatesQuickToOpen;
      if (quick || session.sequence() == 0) continue;
      if (stop.stop_requested() || !memory_.Admit().ok() || memory_.Tight()) return;
      slots_.FindOrAdd(session.session_id())->Read(0, [](Session&) { return absl::OkStatus(); });
    }
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty() && !stop.stop_requested());
}

TableStatistics SessionTable::Statistics() {
  TableStatistics statistics;
  const Slots slots = slots_.Resident();
  for (const auto& slot : slots) ++statistics.sessions[slot->condition()];
  statistics.sessions[v1::CONDITION_UNSPECIFIED] =
      std::max<std::int64_t>(0, checkpointer_.count() - std::ssize(slots));
  statistics.checkpoint_age = checkpointer_.age();
  return statistics;
}

}  // namespace wary
