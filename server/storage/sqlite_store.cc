#include <atomic>
#include <filesystem>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"
#include "server/storage/sqlite_database.h"
#include "server/storage/sqlite_tables.h"
#include "server/storage/store.h"

namespace wary {
namespace sqlite {
namespace {

constexpr const char* kSettings = R"sql(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = FAST;
  PRAGMA journal_size_limit = 67108864;
)sql";

// A repair copies the whole file, so one that has failed is not tried again at once.
constexpr std::chrono::seconds kRepairPause(10);

// The one server holds every session for good.
class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::string path) : database_(std::move(path)) {}

  absl::Status Open() {
    WARY_RETURN_IF_ERROR(database_.Open());
    // The exclusive lock lasts until the process ends, however it ends.
    WARY_RETURN_IF_ERROR(
        database_.Script("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"));
    WARY_ASSIGN_OR_RETURN(const std::int64_t version, database_.Number("PRAGMA user_version"));
    if (version > kTablesVersion) return NewerFormat(database_.path(), version, kTablesVersion);
    WARY_ASSIGN_OR_RETURN(const std::int64_t tables,
                          database_.Number("SELECT count(*) FROM sqlite_schema"));
    if (version != kTablesVersion && tables > 0) {
      return absl::FailedPreconditionError(database_.path() + " is another program's database");
    }
    WARY_RETURN_IF_ERROR(database_.CheckWritable());
    // Only the owner of a file may change its mode, and some file systems have none.
    if (const absl::Status status = database_.MakePrivate(); !status.ok()) {
      Log(Level::kWarning, "database_not_private", {{"error", std::string(status.message())}});
    }
    WARY_RETURN_IF_ERROR(database_.Script(kSettings));
    return tables > 0 ? absl::OkStatus() : CreateTables(database_);
  }

  Lease& lease() override { return lease_; }
  bool damaged() const override { return damaged_; }
  absl::StatusOr<std::optional<Hold>> Acquire(const std::string& /*id*/) override {
    return Hold{.term = lease_.term()};
  }
  absl::Status Release(std::span<const Wanted> /*sessions*/) override { return absl::OkStatus(); }

  absl::StatusOr<Hold> Insert(const SessionWrite& write) override {
    const auto insert = [&] {
      WARY_RETURN_IF_ERROR(
          database_.Run("INSERT OR IGNORE INTO sessions VALUES (?, ?)", {write.id, write.summary}));
      return database_.changed() ? WriteRecords(write) : SessionExists(write.id);
    };
    WARY_RETURN_IF_ERROR(Transact(insert));
    return Hold{.term = lease_.term()};
  }

  absl::StatusOr<std::vector<std::string>> Write(std::span<const SessionWrite> writes) override {
    const auto write_all = [&] {
      for (const SessionWrite& write : writes) {
        // A repair may have found no trace of a session that is still in memory.
        WARY_RETURN_IF_ERROR(
            database_.Run("REPLACE INTO sessions VALUES (?, ?)", {write.id, write.summary}));
        WARY_RETURN_IF_ERROR(WriteRecords(write));
      }
      return absl::OkStatus();
    };
    WARY_RETURN_IF_ERROR(Transact(write_all));
    return std::vector<std::string>();
  }

  absl::Status Remove(const std::string& id, const Hold& /*hold*/) override {
    return Transact([&] {
      WARY_RETURN_IF_ERROR(database_.Run("DELETE FROM sessions WHERE id = ?", {id}));
      return database_.changed() ? RemoveRecords(id) : NoSuchSession(id);
    });
  }

  absl::Status Probe() override {
    return Transact(
        [&] { return database_.Run("REPLACE INTO probe VALUES (1, randomblob(262144))"); });
  }

  absl::StatusOr<std::vector<std::string>> Load(const std::string& id,
                                                const Hold& /*hold*/) override {
    absl::StatusOr<std::vector<std::string>> records;
    WARY_RETURN_IF_ERROR(
        Repairing([&] { return (records = ReadRecords(database_, id)).status(); }));
    if (records->empty()) return NoSuchSession(id);
    if (!records->front().empty()) return records;
    return absl::DataLossError("it was on a damaged page of " + database_.path());
  }

  absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) override {
    std::vector<Listed> listed;
    const auto list = [&] {
      listed.clear();
      return database_.Run(
          "SELECT id, summary FROM sessions WHERE id > ? ORDER BY id LIMIT CAST(? AS INTEGER)",
          {after, absl::StrCat(limit)},
          [&](const Database::Row& row) { listed.push_back({row.Bytes(0), row.Bytes(1)}); });
    };
    WARY_RETURN_IF_ERROR(Repairing(list));
    return listed;
  }

  absl::StatusOr<std::int64_t> Count() override {
    absl::StatusOr<std::int64_t> count;
    Repairing([&] {
      return (count = database_.Number("SELECT count(*) FROM sessions")).status();
    }).IgnoreError();
    return count;
  }

 private:
  absl::Status RemoveRecords(const std::string& id) {
    return database_.Run("DELETE FROM records WHERE session = ?", {id});
  }

  absl::Status WriteRecords(const SessionWrite& write) {
    if (!write.snapshot.empty()) WARY_RETURN_IF_ERROR(RemoveRecords(write.id));
    for (const std::string* data : {&write.snapshot, &write.journal}) {
      if (!data->empty()) WARY_RETURN_IF_ERROR(AddRecord(database_, write.id, *data));
    }
    return absl::OkStatus();
  }

  absl::Status Transact(absl::FunctionRef<absl::Status()> body) {
    return Repairing([&] { return database_.Transact(body); });
  }

  // Makes the call under the lock. If it meets a damaged page, repairs the file and calls again.
  absl::Status Repairing(absl::FunctionRef<absl::Status()> call) {
    const std::lock_guard lock(mutex_);
    absl::Status status = call();
    const bool met_damage = absl::IsDataLoss(status);
    if (met_damage) damaged_ = true;
    if (!damaged_ || Clock::now() < next_repair_) return status;
    if (const absl::Status repair = Repair(database_); !repair.ok()) {
      Log(Level::kError, "repair_failed", {{"error", std::string(repair.message())}});
      next_repair_ = Clock::now() + kRepairPause;
      return status;
    }
    damaged_ = false;
    return met_damage ? call() : status;
  }

  Lease lease_;
  std::atomic<bool> damaged_ = false;
  std::mutex mutex_;
  Database database_;
  Clock::time_point next_repair_ = Clock::time_point::min();
};

}  // namespace
}  // namespace sqlite

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::create_directories(directory, error))
    fs::permissions(directory, fs::perms::owner_all, error);
  if (error) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot create the data directory ", directory, ": ", error.message()));
  }
  auto store = std::make_unique<sqlite::SqliteStore>(fs::absolute(directory) / "sessions.db");
  WARY_RETURN_IF_ERROR(store->Open());
  return store;
}

}  // namespace wary
