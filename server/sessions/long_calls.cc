#include "server/sessions/long_calls.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/sessions/evaluation_budget.h"

namespace wary {
namespace {

constexpr int kRowsPerTurn = 100;
constexpr std::chrono::milliseconds kWatchPeriod(50);
constexpr int kPeriodsPerHeartbeat = 5;
// An Evaluate that has held its session for this long starts again on a copy.
constexpr std::chrono::milliseconds kLongestInPlace(3);

absl::Status Gone() { return absl::CancelledError("the caller has gone"); }

absl::Status Unfinished() {
  return absl::InvalidArgumentError("the log ended without `commit`, so the session is unchanged");
}

}  // namespace

absl::Status LongCalls::Admitted(absl::FunctionRef<absl::Status()> call) {
  WARY_ASSIGN_OR_RETURN(const StreamLimit::Ticket ticket, table_.streams().Admit());
  WARY_ASSIGN_OR_RETURN(const StreamLimit::Ticket place, calls_.Admit());
  WARY_RETURN_IF_ERROR(table_.memory().Admit());
  return call();
}

absl::Status LongCalls::InTurn(absl::FunctionRef<bool()> gone,
                               absl::FunctionRef<absl::Status()> work) {
  const CoreShare::Core core = cores_.Take(gone);
  return core ? work() : Gone();
}

absl::Status LongCalls::Learn(const v1::TrainRequest& request, const Slot& slot,
                              const Slot::Fork& fork, absl::FunctionRef<bool()> gone,
                              v1::TrainResponse& progress) {
  int next = 0;
  const auto learn_some = [&]() -> absl::Status {
    for (const int end = std::min(next + kRowsPerTurn, request.rows_size()); next < end; ++next) {
      WARY_RETURN_IF_ERROR(fork.session->LearnRow(request.rows(next), progress));
    }
    return slot.CheckUnchangedSince(fork);
  };
  while (next < request.rows_size()) WARY_RETURN_IF_ERROR(InTurn(gone, learn_some));
  return absl::OkStatus();
}

absl::Status LongCalls::Train(absl::FunctionRef<bool(v1::TrainRequest&)> read,
                              const Caller<v1::TrainResponse>& caller) {
  return Admitted([&]() -> absl::Status {
    v1::TrainRequest request;
    if (!read(request)) return Unfinished();
    const std::string id = request.session_id();
    WARY_ASSIGN_OR_RETURN(const auto slot, table_.Find(id));
    WARY_ASSIGN_OR_RETURN(Slot::Fork fork, slot->MakeFork());
    if (fork.session->Summarize(id).mode() == v1::MODE_FROZEN) {
      return absl::FailedPreconditionError(absl::StrCat(
          "session \"", id, "\" is frozen, and learns nothing: change its mode first"));
    }

    v1::TrainResponse progress;
    for (;;) {
      WARY_RETURN_IF_ERROR(Learn(request, *slot, fork, caller.gone, progress));
      if (request.commit()) break;
      if (!caller.write(progress) || !read(request)) return Unfinished();
    }

    if (progress.steps() == 0) {
      return absl::InvalidArgumentError(
          "the log has no step to learn from: that takes delay_steps + 2 rows without a break");
    }
    WARY_RETURN_IF_ERROR(InTurn(caller.gone, [&] {
      fork.session->Converge();
      *progress.mutable_session() = fork.session->Describe(id);
      return absl::OkStatus();
    }));
    if (caller.gone()) return Gone();
    WARY_RETURN_IF_ERROR(table_.Merge(id, *slot, std::move(fork)));
    return caller.write(progress) ? absl::OkStatus() : Gone();
  });
}

absl::Status LongCalls::Watch(const std::string& id, const Caller<v1::WatchResponse>& caller) {
  return Admitted([&]() -> absl::Status {
    WARY_ASSIGN_OR_RETURN(const auto slot, table_.Find(id));
    StepFeed::Subscription subscription(slot->feed());
    const Claim watched{.generation = slot->ownership().generation()};
    WARY_RETURN_IF_ERROR(slot->Acquire(/*wait=*/true).status());
    const std::uint64_t endings = slot->tenure().endings();
    std::optional<std::uint64_t> described;
    v1::WatchResponse response;
    for (std::int64_t period = 0; !caller.gone(); ++period) {
      const bool ended = slot->tenure().endings() != endings;
      const bool deleted = !slot->ownership().Remembers(watched);
      if (!response.ParseFromString(subscription.Take())) response.Clear();
      if (const std::uint64_t updates = slot->updates(); updates != described && !deleted) {
        WARY_ASSIGN_OR_RETURN(*response.mutable_session(), table_.Describe(id));
        described = updates;
      }
      if (response.ByteSizeLong() > 0 || period % kPeriodsPerHeartbeat == 0) {
        if (!caller.write(response)) break;
      }
      if (deleted) return absl::NotFoundError(absl::StrCat("session \"", id, "\" was deleted"));
      if (ended) return Moved(id);
      std::this_thread::sleep_for(kWatchPeriod);
    }
    return absl::OkStatus();  // Hanging up is how a watch ends.
  });
}

absl::Status LongCalls::ExportPolicy(const std::string& id, absl::FunctionRef<bool()> gone,
                                     v1::Policy& policy) {
  return Admitted([&]() -> absl::Status {
    WARY_ASSIGN_OR_RETURN(const auto slot, table_.Find(id));
    WARY_ASSIGN_OR_RETURN(const Slot::Fork fork, slot->MakeFork());
    return InTurn(gone, [&] { return fork.session->Freeze(policy); });
  });
}

absl::Status LongCalls::Evaluate(const v1::EvaluateRequest& request, absl::FunctionRef<bool()> gone,
                                 v1::EvaluateResponse& response) {
  WARY_ASSIGN_OR_RETURN(const auto slot, table_.Find(request.session_id()));
  // Points near a limit can take a thousand times as long as the plant's recent steps.
  const auto in_place = [&](Session& session) -> std::optional<absl::Status> {
    session.CatchUp();
    const Clock::time_point end = Clock::now() + kLongestInPlace;
    bool late = false;
    const auto stop = [&] {
      late = !response.results().empty() && Clock::now() > end;
      return late || gone();
    };
    absl::Status status = session.Evaluate(request, stop, response);
    return late ? std::nullopt : std::optional(std::move(status));
  };
  if (auto status = slot->Read(request.points_size(), in_place)) return *std::move(status);
  response.Clear();

  WARY_ASSIGN_OR_RETURN(const Slot::Fork fork, slot->MakeFork());
  fork.session->CatchUp();  // Or the first point would seem to cost that too.
  EvaluationBudget budget(request.points_size(), table_.memory(), cores_);
  absl::Status allowed;
  const absl::Status status = fork.session->Evaluate(
      request, [&] { return gone() || !(allowed = budget.Allow(response, gone)).ok(); }, response);
  table_.checkpointer().ScheduleRelease();
  return allowed.ok() ? status : allowed;
}

absl::Status LongCalls::Forecast(const v1::ForecastRequest& request, absl::FunctionRef<bool()> gone,
                                 v1::ForecastResponse& response) {
  WARY_ASSIGN_OR_RETURN(const auto slot, table_.Find(request.session_id()));
  // A number of steps that the session will refuse takes no time.
  const bool allowed = request.steps() >= 1 && request.steps() <= kMaxForecastSteps;
  const auto in_place = [&](Session& session) -> std::optional<absl::Status> {
    if (allowed && session.MayPlan(request)) return std::nullopt;
    return session.Forecast(request, response);
  };
  if (auto status = slot->Read(allowed ? request.steps() : 1, in_place)) return *std::move(status);

  // The copy comes first: with a core in hand, a wait for a busy session would hold up others.
  WARY_ASSIGN_OR_RETURN(const Slot::Fork fork, slot->MakeFork());
  table_.checkpointer().ScheduleRelease();
  return InTurn(gone, [&] { return fork.session->Forecast(request, response); });
}

}  // namespace wary
