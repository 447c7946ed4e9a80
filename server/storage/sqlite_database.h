// One connection to a SQLite file.

#ifndef WARY_SERVER_STORAGE_SQLITE_DATABASE_H_
#define WARY_SERVER_STORAGE_SQLITE_DATABASE_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace wary::sqlite {

// Not thread-safe. A call that meets a damaged page is DATA_LOSS, and one that meets a full disk
// RESOURCE_EXHAUSTED.
class Database {
 public:
  // A result's row, good until the callback returns.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::string Bytes(int column) const;
    std::int64_t Number(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  explicit Database(std::string path) : path_(std::move(path)) {}

  // A missing file is created, for its owner alone.
  absl::Status Open();
  // Takes away any access that others have to the file and its log.
  absl::Status MakePrivate() const;
  absl::Status CheckWritable() const;

  // `sql` is a literal: its address keys the prepared statement. Parameters are bound as blobs.
  absl::Status Run(
      const char* sql, std::initializer_list<std::string_view> parameters = {},
      absl::FunctionRef<void(const Row&)> on_row = [](const Row&) {});
  absl::StatusOr<std::int64_t> Number(const char* sql);
  absl::Status Script(const char* sql);
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);
  // Whether the last statement changed any row.
  bool changed() const;

  // Replaces every page by the other database's, sound or not, in one transaction.
  absl::Status CopyFrom(const Database& source);

  const std::string& path() const { return path_; }

 private:
  struct Closer {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  absl::Status Check(int result) const;

  const std::string path_;
  std::unique_ptr<sqlite3, Closer> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace wary::sqlite

#endif  // WARY_SERVER_STORAGE_SQLITE_DATABASE_H_
