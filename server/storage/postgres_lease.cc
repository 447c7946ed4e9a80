#include "server/storage/postgres_lease.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"

namespace wary::postgres {
namespace {

constexpr int kRenewalsPerLease = 20;
constexpr Clock::duration kLongestRenewalPeriod = std::chrono::milliseconds(500);
constexpr Clock::duration kStopLatency = std::chrono::milliseconds(20);
// The replica gives up this part of the lease, in case its clock runs slower than the database's.
constexpr int kClockMarginDivisor = 20;

constexpr const char* kRenew = R"sql(
  WITH renewed AS (
    UPDATE wary_replicas SET expires = clock_timestamp() + $2 * interval '1 microsecond'
    WHERE id = $1 RETURNING id),
  joined AS (
    INSERT INTO wary_replicas
    SELECT nextval('wary_numbers'), clock_timestamp() + $2 * interval '1 microsecond'
    WHERE NOT EXISTS (SELECT FROM renewed) RETURNING id)
  SELECT id, (SELECT max(id) FROM wary_replicas) FROM (TABLE renewed UNION ALL TABLE joined) AS own
)sql";

// The caller's own lease must still be fresh, in case the database hung while this was on its way.
constexpr const char* kRevokeExpired = R"sql(
  DELETE FROM wary_replicas WHERE id IN (
    SELECT id FROM wary_replicas WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED)
  AND EXISTS (
    SELECT FROM wary_replicas
    WHERE id = $1 AND expires > clock_timestamp() + $2 / 2 * interval '1 microsecond')
  RETURNING id
)sql";

constexpr const char* kReadWanted = R"sql(
  SELECT id, fence FROM wary_sessions
  WHERE holder = $1 AND wanted_by IS NOT NULL AND wanted_until > clock_timestamp()
)sql";

// A locked table must not hold up the next renewal, nor leave abandoned statements queued behind
// it.
std::string KeeperSetup(Clock::duration length) {
  const auto milliseconds = length / std::chrono::milliseconds(1);
  return absl::StrCat("LISTEN wary_wanted; SET statement_timeout = ", milliseconds,
                      "; SET lock_timeout = ", milliseconds / 8);
}

}  // namespace

LeaseKeeper::LeaseKeeper(const std::string& url, Clock::duration length, Lease& lease)
    : connection_(url, length, KeeperSetup(length)), length_(length), lease_(lease) {}

LeaseKeeper::~LeaseKeeper() {
  if (!thread_.joinable()) return;
  thread_ = {};
  connection_.Run("DELETE FROM wary_replicas WHERE id = $1", {term_}).IgnoreError();
}

absl::Status LeaseKeeper::Start() {
  WARY_RETURN_IF_ERROR(Renew());
  thread_ = std::jthread([this](const std::stop_token& stop) { Keep(stop); });
  return absl::OkStatus();
}

void LeaseKeeper::Keep(const std::stop_token& stop) {
  const Clock::duration period = std::min(length_ / kRenewalsPerLease, kLongestRenewalPeriod);
  bool failing = false;
  for (Clock::time_point due = Clock::now() + period; !stop.stop_requested();) {
    const bool asked = connection_.AwaitNotification(absl::StrCat(term_),
                                                     std::min(due, Clock::now() + kStopLatency));
    absl::Status status;
    if (Clock::now() >= due) {
      due = Clock::now() + period;
      status = Renew();
    } else if (!asked) {
      continue;
    }
    if (status.ok()) status = ReadWanted();
    if (std::exchange(failing, !status.ok()) == failing) continue;
    if (failing) {
      Log(Level::kError, "renewal_failed", {{"error", std::string(status.message())}});
    } else {
      Log(Level::kInfo, "renewal_recovered");
    }
  }
}

absl::Status LeaseKeeper::Renew() {
  const std::int64_t microseconds = length_ / std::chrono::microseconds(1);
  const Clock::duration asked = Lease::Uptime();
  WARY_ASSIGN_OR_RETURN(const Rows own, connection_.Run(kRenew, {term_, microseconds}));
  const std::int64_t previous = std::exchange(term_, own.Number(0, 0));
  if (previous == term_ && !lease_.Runs()) lease_.NoteResumption();
  lease_.Extend(term_, asked + length_ - length_ / kClockMarginDivisor);
  if (previous != term_) {
    if (previous != 0) Log(Level::kWarning, "lease_lost", {{"term", absl::StrCat(previous)}});
    Log(Level::kInfo, "lease_granted", {{"term", absl::StrCat(term_)}});
  }
  if (own.Number(0, 1) > std::max(newest_, term_)) lease_.NoteJoin();
  newest_ = std::max(newest_, own.Number(0, 1));

  // What kept this replica from the database may have kept the others too. They get a whole lease
  // in which to come back, with the steps that they have not yet stored.
  if (Lease::Uptime() - std::exchange(renewed_, asked) > length_ / 2) {
    steady_since_ = Lease::Uptime();
  }
  if (asked - steady_since_ < length_) return absl::OkStatus();
  WARY_ASSIGN_OR_RETURN(const Rows revoked, connection_.Run(kRevokeExpired, {term_, microseconds}));
  for (int i = 0; i < revoked.size(); ++i) {
    Log(Level::kWarning, "replica_expired", {{"term", absl::StrCat(revoked.Number(i, 0))}});
  }
  return absl::OkStatus();
}

absl::Status LeaseKeeper::ReadWanted() {
  WARY_ASSIGN_OR_RETURN(const Rows rows, connection_.Run(kReadWanted, {term_}));
  std::vector<Wanted> wanted(rows.size());
  for (int i = 0; i < rows.size(); ++i) wanted[i] = {rows.Bytes(i, 0), rows.Number(i, 1)};
  lease_.SetWanted(std::move(wanted));
  return absl::OkStatus();
}

}  // namespace wary::postgres
