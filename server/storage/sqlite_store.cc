#include <sqlite3.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/storage/store.h"

namespace wary {
namespace {

constexpr std::int64_t kSchemaVersion = 1;

// Ids are blobs, like every parameter, so that they compare bytewise.
constexpr const char* kSchema = R"sql(
  CREATE TABLE sessions (id BLOB PRIMARY KEY, summary BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE records (position INTEGER PRIMARY KEY, session BLOB NOT NULL, data BLOB NOT NULL);
  CREATE INDEX records_by_session ON records (session);
  CREATE TABLE probe (id INTEGER PRIMARY KEY, data BLOB);
  PRAGMA user_version = 1;
)sql";

constexpr const char* kSettings = R"sql(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = FAST;
  PRAGMA journal_size_limit = 67108864;
)sql";

struct Closer {
  void operator()(sqlite3* database) const { sqlite3_close(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};

// The one server holds every session for good.
class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::string path) : path_(std::move(path)) {}

  absl::Status Open() {
    sqlite3* opened = nullptr;
    const int result = sqlite3_open(path_.c_str(), &opened);
    database_.reset(opened);
    WARY_RETURN_IF_ERROR(Check(result));
    // The exclusive lock lasts until the process ends, however it ends.
    WARY_RETURN_IF_ERROR(Script("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"));
    WARY_ASSIGN_OR_RETURN(const std::int64_t version, Number("PRAGMA user_version"));
    if (version > kSchemaVersion) return NewerFormat(path_, version, kSchemaVersion);
    WARY_ASSIGN_OR_RETURN(const std::int64_t tables, Number("SELECT count(*) FROM sqlite_schema"));
    if (version != kSchemaVersion && tables > 0) {
      return absl::FailedPreconditionError(path_ + " is another program's database");
    }
    if (sqlite3_db_readonly(opened, "main") != 0) return Check(SQLITE_READONLY);
    WARY_RETURN_IF_ERROR(Script(kSettings));
    return tables > 0 ? absl::OkStatus() : Transact([&] { return Script(kSchema); });
  }

  Lease& lease() override { return lease_; }
  absl::StatusOr<std::optional<Hold>> Acquire(const std::string& /*id*/) override {
    return Hold{.term = lease_.term()};
  }
  absl::Status Release(std::span<const Wanted> /*sessions*/) override { return absl::OkStatus(); }

  absl::StatusOr<Hold> Insert(const SessionWrite& write) override {
    const auto insert = [&] {
      WARY_RETURN_IF_ERROR(
          Run("INSERT OR IGNORE INTO sessions VALUES (?, ?)", {write.id, write.summary}));
      return sqlite3_changes(database_.get()) == 0 ? SessionExists(write.id) : WriteRecords(write);
    };
    WARY_RETURN_IF_ERROR(Transact(insert));
    return Hold{.term = lease_.term()};
  }

  absl::StatusOr<std::vector<std::string>> Write(std::span<const SessionWrite> writes) override {
    const auto write_all = [&] {
      for (const SessionWrite& write : writes) {
        WARY_RETURN_IF_ERROR(
            Run("UPDATE sessions SET summary = ? WHERE id = ?", {write.summary, write.id}));
        WARY_RETURN_IF_ERROR(WriteRecords(write));
      }
      return absl::OkStatus();
    };
    WARY_RETURN_IF_ERROR(Transact(write_all));
    return std::vector<std::string>();
  }

  absl::Status Remove(const std::string& id, const Hold& /*hold*/) override {
    return Transact([&] {
      WARY_RETURN_IF_ERROR(Run("DELETE FROM sessions WHERE id = ?", {id}));
      return sqlite3_changes(database_.get()) == 0 ? NoSuchSession(id) : RemoveRecords(id);
    });
  }

  absl::Status Probe() override {
    return Transact([&] { return Run("REPLACE INTO probe VALUES (1, randomblob(262144))"); });
  }

  absl::StatusOr<std::vector<std::string>> Load(const std::string& id,
                                                const Hold& /*hold*/) override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> records;
    WARY_RETURN_IF_ERROR(Run("SELECT data FROM records WHERE session = ? ORDER BY position", {id},
                             [&](sqlite3_stmt* row) { records.push_back(Bytes(row, 0)); }));
    if (records.empty()) return NoSuchSession(id);
    return records;
  }

  absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) override {
    const std::lock_guard lock(mutex_);
    std::vector<Listed> listed;
    WARY_RETURN_IF_ERROR(
        Run("SELECT id, summary FROM sessions WHERE id > ? ORDER BY id LIMIT CAST(? AS INTEGER)",
            {after, absl::StrCat(limit)},
            [&](sqlite3_stmt* row) { listed.push_back({Bytes(row, 0), Bytes(row, 1)}); }));
    return listed;
  }

  absl::StatusOr<std::int64_t> Count() override {
    const std::lock_guard lock(mutex_);
    return Number("SELECT count(*) FROM sessions");
  }

 private:
  static std::string Bytes(sqlite3_stmt* row, int column) {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(row, column));
    return {data, data + sqlite3_column_bytes(row, column)};
  }

  absl::Status RemoveRecords(const std::string& id) {
    return Run("DELETE FROM records WHERE session = ?", {id});
  }

  absl::Status WriteRecords(const SessionWrite& write) {
    if (!write.snapshot.empty()) WARY_RETURN_IF_ERROR(RemoveRecords(write.id));
    for (const std::string* data : {&write.snapshot, &write.journal}) {
      if (data->empty()) continue;
      WARY_RETURN_IF_ERROR(
          Run("INSERT INTO records (session, data) VALUES (?, ?)", {write.id, *data}));
    }
    return absl::OkStatus();
  }

  absl::Status Transact(absl::FunctionRef<absl::Status()> body) {
    const std::lock_guard lock(mutex_);
    WARY_RETURN_IF_ERROR(Run("BEGIN"));
    absl::Status status = body();
    if (status.ok()) status = Run("COMMIT");
    // After some failures SQLite has rolled back already.
    if (!status.ok()) Run("ROLLBACK").IgnoreError();
    return status;
  }

  // `sql` is a literal: its address keys the prepared statement.
  absl::Status Run(
      const char* sql, std::initializer_list<std::string_view> parameters = {},
      absl::FunctionRef<void(sqlite3_stmt*)> on_row = [](sqlite3_stmt*) {}) {
    auto& statement = statements_[sql];
    if (!statement) {
      sqlite3_stmt* prepared = nullptr;
      WARY_RETURN_IF_ERROR(Check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr)));
      statement.reset(prepared);
    }
    int index = 0;
    for (const std::string_view value : parameters) {
      WARY_RETURN_IF_ERROR(Check(sqlite3_bind_blob64(statement.get(), ++index, value.data(),
                                                     value.size(), SQLITE_STATIC)));
    }
    int result = SQLITE_ROW;
    while ((result = sqlite3_step(statement.get())) == SQLITE_ROW) on_row(statement.get());
    absl::Status status = Check(result);
    sqlite3_reset(statement.get());
    return status;
  }

  absl::Status Script(const char* sql) {
    return Check(sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr));
  }

  absl::StatusOr<std::int64_t> Number(const char* sql) {
    std::int64_t number = 0;
    WARY_RETURN_IF_ERROR(
        Run(sql, {}, [&](sqlite3_stmt* row) { number = sqlite3_column_int64(row, 0); }));
    return number;
  }

  absl::Status Check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
    const std::string message =
        absl::StrCat("storage failed: ", path_, ": ", sqlite3_errstr(result));
    switch (result) {
      case SQLITE_BUSY:
        return absl::FailedPreconditionError(path_ + " is in use by another server");
      case SQLITE_FULL:
        return absl::ResourceExhaustedError(message);
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        return absl::DataLossError(message);
      default:
        return absl::UnavailableError(message);
    }
  }

  const std::string path_;
  Lease lease_;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, Closer> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::create_directories(directory, error))
    fs::permissions(directory, fs::perms::owner_all, error);
  if (error) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot create the data directory ", directory, ": ", error.message()));
  }
  auto store = std::make_unique<SqliteStore>(fs::absolute(directory) / "sessions.db");
  WARY_RETURN_IF_ERROR(store->Open());
  return store;
}

}  // namespace wary
