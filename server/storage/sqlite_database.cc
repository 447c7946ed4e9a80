#include "server/storage/sqlite_database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"

namespace wary::sqlite {

std::string Database::Row::Bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, data + sqlite3_column_bytes(statement_, column)};
}

std::int64_t Database::Row::Number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

void Database::Closer::operator()(sqlite3* database) const { sqlite3_close(database); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::Status Database::Open() {
  // SQLite would let everyone read a new file. Its log takes the file's mode.
  const int created = open(path_.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (created >= 0) close(created);
  sqlite3* opened = nullptr;
  const int result = sqlite3_open(path_.c_str(), &opened);
  database_.reset(opened);
  return Check(result);
}

absl::Status Database::MakePrivate() const {
  namespace fs = std::filesystem;
  for (const std::string& file : {path_, path_ + "-wal"}) {
    std::error_code error;
    fs::permissions(file, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                    error);
    if (error && error != std::errc::no_such_file_or_directory) {
      return absl::PermissionDeniedError(absl::StrCat(file, ": ", error.message()));
    }
  }
  return absl::OkStatus();
}

absl::Status Database::CheckWritable() const {
  return Check(sqlite3_db_readonly(database_.get(), "main") == 0 ? SQLITE_OK : SQLITE_READONLY);
}

absl::Status Database::Run(const char* sql, std::initializer_list<std::string_view> parameters,
                           absl::FunctionRef<void(const Row&)> on_row) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    WARY_RETURN_IF_ERROR(Check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr)));
    statement.reset(prepared);
  }
  int index = 0;
  for (const std::string_view value : parameters) {
    WARY_RETURN_IF_ERROR(Check(
        sqlite3_bind_blob64(statement.get(), ++index, value.data(), value.size(), SQLITE_STATIC)));
  }
  int result = SQLITE_ROW;
  while ((result = sqlite3_step(statement.get())) == SQLITE_ROW) on_row(Row(statement.get()));
  absl::Status status = Check(result);
  sqlite3_reset(statement.get());
  return status;
}

absl::StatusOr<std::int64_t> Database::Number(const char* sql) {
  std::int64_t number = 0;
  WARY_RETURN_IF_ERROR(Run(sql, {}, [&](const Row& row) { number = row.Number(0); }));
  return number;
}

absl::Status Database::Script(const char* sql) {
  return Check(sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr));
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> body) {
  WARY_RETURN_IF_ERROR(Run("BEGIN"));
  absl::Status status = body();
  if (status.ok()) status = Run("COMMIT");
  // After some failures SQLite has rolled back already.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status;
}

bool Database::changed() const { return sqlite3_changes(database_.get()) > 0; }

absl::Status Database::CopyFrom(const Database& source) {
  sqlite3_backup* const copy =
      sqlite3_backup_init(database_.get(), "main", source.database_.get(), "main");
  if (copy == nullptr) return Check(sqlite3_errcode(database_.get()));
  const int result = sqlite3_backup_step(copy, -1);
  sqlite3_backup_finish(copy);
  return Check(result);
}

absl::Status Database::Check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
  const std::string message = absl::StrCat("storage failed: ", path_, ": ", sqlite3_errstr(result));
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

}  // namespace wary::sqlite
