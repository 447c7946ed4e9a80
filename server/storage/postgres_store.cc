#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "core/base/status_macros.h"
#include "server/storage/postgres_connection.h"
#include "server/storage/postgres_lease.h"
#include "server/storage/store.h"

namespace wary {
namespace postgres {
namespace {

// The tables are the same in both. Raising the number keeps out replicas that read only format 1.
constexpr std::int64_t kTablesVersion = 2;
constexpr int kReaders = 4;
constexpr std::chrono::seconds kDatabasePatience(20);

// Each statement looks sessions up by key, which the planner can misjudge in fast-changing tables.
constexpr const char* kPlannerSettings = R"sql(
  SET statement_timeout = '20s'; SET jit = off;
  SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off
)sql";

// A session's records are in order of (fence, serial). A snapshot's serial is even, and `serial` in
// wary_sessions is the holder's latest, so that a write that was held up cannot land out of turn.
constexpr const char* kCreateTables = R"sql(
  DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('wary_format'));
    IF to_regclass('wary_format') IS NOT NULL THEN RETURN; END IF;
    CREATE TABLE wary_format AS SELECT 2::bigint AS version;
    CREATE SEQUENCE wary_numbers;
    CREATE TABLE wary_replicas (id bigint PRIMARY KEY, expires timestamptz NOT NULL);
    CREATE TABLE wary_sessions (
      id bytea PRIMARY KEY, summary bytea NOT NULL, holder bigint NOT NULL,
      wanted_by bigint, wanted_until timestamptz,
      fence bigint NOT NULL DEFAULT nextval('wary_numbers'), serial bigint NOT NULL DEFAULT 0,
      takeovers bigint NOT NULL DEFAULT 0) WITH (fillfactor = 40);
    CREATE INDEX ON wary_sessions (holder) WHERE wanted_by IS NOT NULL;
    CREATE TABLE wary_records (
      session bytea, fence bigint, serial bigint, data bytea NOT NULL,
      PRIMARY KEY (session, fence, serial));
    ALTER TABLE wary_records ALTER data SET STORAGE EXTERNAL;
  END $$
)sql";

// A replica of format 1 could not open a session that had been here, so none may be running.
constexpr const char* kUpgrade = R"sql(
  UPDATE wary_format SET version = 2
  WHERE version = 2
    OR (version = 1 AND NOT EXISTS (SELECT FROM wary_replicas WHERE expires > clock_timestamp()))
  RETURNING version
)sql";

// Comparing with the fence that was seen keeps `free` true of the row that is changed. A request
// for a held session lapses unless it is repeated, so that no plant is disturbed for a caller long
// gone.
constexpr const char* kAcquire = R"sql(
  WITH seen AS (
    SELECT fence, holder = $2 OR NOT EXISTS (SELECT FROM wary_replicas WHERE id = holder) AS free
    FROM wary_sessions WHERE id = $1),
  taken AS (
    UPDATE wary_sessions s SET holder = $2, wanted_by = NULL, fence = DEFAULT, serial = 0
    FROM seen WHERE id = $1 AND s.fence = seen.fence AND free RETURNING s.fence, takeovers),
  asked AS (
    UPDATE wary_sessions s SET wanted_by = $2, wanted_until = clock_timestamp() + '2 s'
    FROM seen WHERE id = $1 AND s.fence = seen.fence AND NOT free AND $3 = 1
      AND (wanted_by IS NULL OR wanted_until < clock_timestamp() + '1 s')
    RETURNING pg_notify('wary_wanted', holder::text)::text)
  SELECT taken.* FROM seen LEFT JOIN taken ON true
)sql";

constexpr const char* kRelease = R"sql(
  UPDATE wary_sessions s SET holder = wanted_by, wanted_by = NULL, fence = DEFAULT
  FROM unnest($1, $2) AS given (id, fence)
  WHERE s.id = given.id AND s.fence = given.fence AND wanted_by IS NOT NULL
)sql";

constexpr const char* kInsert = R"sql(
  WITH added AS (
    INSERT INTO wary_sessions (id, summary, holder) VALUES ($1, $2, $3)
    ON CONFLICT DO NOTHING RETURNING fence)
  INSERT INTO wary_records
  SELECT $1, fence, part, data FROM added, (VALUES (0, $4), (1, $5)) AS parts (part, data)
  WHERE data <> '' RETURNING fence
)sql";

constexpr const char* kWrite = R"sql(
  WITH kept AS (
    UPDATE wary_sessions s SET takeovers = given.takeovers, summary = given.summary, serial = $7
    FROM unnest($1, $2, $3, $4, $5, $6) AS given (id, fence, takeovers, summary, snapshot, journal)
    WHERE s.id = given.id AND s.fence = given.fence AND s.serial < $7
    RETURNING s.id, s.fence, snapshot, journal),
  replaced AS (DELETE FROM wary_records USING kept WHERE session = id AND snapshot <> ''),
  added AS (
    INSERT INTO wary_records
    SELECT id, fence, $7 + part, data
    FROM kept, LATERAL (VALUES (0, snapshot), (1, journal)) AS parts (part, data) WHERE data <> '')
  SELECT unnest($1) EXCEPT SELECT id FROM kept
)sql";

constexpr const char* kRemove = R"sql(
  WITH removed AS (DELETE FROM wary_sessions WHERE id = $1 AND fence = $2 RETURNING id),
  cleared AS (DELETE FROM wary_records USING removed WHERE session = id)
  SELECT removed.id FROM wary_sessions s LEFT JOIN removed ON true WHERE s.id = $1
)sql";

constexpr const char* kLoad = R"sql(
  SELECT s.fence, r.serial, data
  FROM wary_sessions s LEFT JOIN wary_records r ON session = id AND s.fence = $2
  WHERE id = $1 ORDER BY r.fence, r.serial
)sql";

// A connection that threads take turns at.
class SharedConnection {
 public:
  explicit SharedConnection(const std::string& url)
      : connection_(url, kDatabasePatience, kPlannerSettings) {}

  absl::StatusOr<Rows> Run(const char* sql, std::initializer_list<Parameter> parameters = {}) {
    const std::lock_guard lock(mutex_);
    return connection_.Run(sql, parameters);
  }

 private:
  std::mutex mutex_;
  Connection connection_;
};

class PostgresStore final : public Store {
 public:
  PostgresStore(const std::string& url, Clock::duration lease)
      : writer_(url), keeper_(url, lease, lease_) {
    for (int i = 0; i < kReaders; ++i) readers_.emplace_back(url);
  }

  absl::Status Open(Clock::duration lease) {
    WARY_RETURN_IF_ERROR(writer_.Run(kCreateTables).status());
    WARY_ASSIGN_OR_RETURN(const Rows format, writer_.Run("SELECT max(version) FROM wary_format"));
    const std::int64_t version = format.Number(0, 0);
    if (version > kTablesVersion) return NewerFormat("the database", version, kTablesVersion);
    // The lease of a replica that was killed has yet to run out.
    if (version < kTablesVersion) WARY_RETURN_IF_ERROR(Upgrade(Clock::now() + lease));
    for (SharedConnection& reader : readers_) WARY_RETURN_IF_ERROR(reader.Run("SELECT").status());
    return keeper_.Start();
  }

  Lease& lease() override { return lease_; }

  absl::StatusOr<std::optional<Hold>> Acquire(const std::string& id) override {
    const std::int64_t term = lease_.term();
    if (!lease_.Covers(term)) return LeaseHasRunOut();
    const bool ask = !lease_.Settling();
    WARY_ASSIGN_OR_RETURN(const Rows rows, Reader().Run(kAcquire, {id, term, ask ? 1 : 0}));
    if (rows.size() == 0) return NoSuchSession(id);
    if (rows.IsNull(0, 0) && !ask) return Moved(id);
    if (rows.IsNull(0, 0)) return std::nullopt;
    return Hold{.term = term, .fence = rows.Number(0, 0), .takeovers = rows.Number(0, 1)};
  }

  absl::Status Release(std::span<const Wanted> sessions) override {
    if (sessions.empty()) return absl::OkStatus();
    return writer_
        .Run(kRelease,
             {{sessions, std::mem_fn(&Wanted::id)}, {sessions, std::mem_fn(&Wanted::fence)}})
        .status();
  }

  absl::StatusOr<Hold> Insert(const SessionWrite& write) override {
    const std::int64_t term = lease_.term();
    WARY_ASSIGN_OR_RETURN(const Rows rows, writer_.Run(kInsert, {write.id, write.summary, term,
                                                                 write.snapshot, write.journal}));
    if (rows.size() == 0) return SessionExists(write.id);
    return Hold{.term = term, .fence = rows.Number(0, 0)};
  }

  absl::StatusOr<std::vector<std::string>> Write(std::span<const SessionWrite> writes) override {
    std::vector<std::string> refused;
    if (writes.empty()) return refused;
    WARY_ASSIGN_OR_RETURN(
        const Rows rows,
        writer_.Run(kWrite, {{writes, std::mem_fn(&SessionWrite::id)},
                             {writes, [](const auto& write) { return write.hold.fence; }},
                             {writes, [](const auto& write) { return write.hold.takeovers; }},
                             {writes, std::mem_fn(&SessionWrite::summary)},
                             {writes, std::mem_fn(&SessionWrite::snapshot)},
                             {writes, std::mem_fn(&SessionWrite::journal)},
                             serial_ += 2}));
    for (int i = 0; i < rows.size(); ++i) refused.push_back(rows.Bytes(i, 0));
    return refused;
  }

  absl::Status Remove(const std::string& id, const Hold& hold) override {
    WARY_ASSIGN_OR_RETURN(const Rows rows, writer_.Run(kRemove, {id, hold.fence}));
    if (rows.size() == 0) return NoSuchSession(id);
    return rows.IsNull(0, 0) ? Moved(id) : absl::OkStatus();
  }

  absl::Status Probe() override {
    return writer_.Run("UPDATE wary_format SET version = version").status();
  }

  absl::StatusOr<std::vector<std::string>> Load(const std::string& id, const Hold& hold) override {
    WARY_ASSIGN_OR_RETURN(const Rows rows, Reader().Run(kLoad, {id, hold.fence}));
    if (rows.size() == 0) return NoSuchSession(id);
    if (rows.Number(0, 0) != hold.fence) return Moved(id);
    std::vector<std::string> records;
    for (int i = 0; i < rows.size(); ++i) {
      // A snapshot cannot delete the records of a write that commits while it waits for the row.
      if (rows.Number(i, 1) % 2 == 0) records.clear();
      records.push_back(rows.Bytes(i, 2));
    }
    return records;
  }

  absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) override {
    WARY_ASSIGN_OR_RETURN(
        const Rows rows,
        Reader().Run("SELECT id, summary FROM wary_sessions WHERE id > $1 ORDER BY id LIMIT $2",
                     {after, limit}));
    std::vector<Listed> listed(rows.size());
    for (int i = 0; i < rows.size(); ++i) listed[i] = {rows.Bytes(i, 0), rows.Bytes(i, 1)};
    return listed;
  }

  absl::StatusOr<std::int64_t> Count() override {
    WARY_ASSIGN_OR_RETURN(const Rows rows, writer_.Run("SELECT count(*) FROM wary_sessions"));
    return rows.Number(0, 0);
  }

 private:
  absl::Status Upgrade(Clock::time_point deadline) {
    for (bool last = false; !last; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      last = Clock::now() > deadline;
      WARY_ASSIGN_OR_RETURN(const Rows upgraded, writer_.Run(kUpgrade));
      if (upgraded.size() > 0) return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        "replicas of version 0.1.0 are using the database, and cannot read what this one would "
        "store: stop them all first");
  }

  SharedConnection& Reader() { return readers_[reads_++ % readers_.size()]; }

  SharedConnection writer_;  // Apart, so that no checkpoint queues behind sessions being opened.
  std::deque<SharedConnection> readers_;
  std::atomic<std::size_t> reads_ = 0;
  std::atomic<std::int64_t> serial_ = 0;
  Lease lease_;
  LeaseKeeper keeper_;
};

}  // namespace
}  // namespace postgres

absl::StatusOr<std::unique_ptr<Store>> OpenPostgresStore(const std::string& url,
                                                         Clock::duration lease) {
  auto store = std::make_unique<postgres::PostgresStore>(url, lease);
  WARY_RETURN_IF_ERROR(store->Open(lease));
  return store;
}

}  // namespace wary
