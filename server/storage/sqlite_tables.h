// The tables of sessions.db, and their repair.

#ifndef WARY_SERVER_STORAGE_SQLITE_TABLES_H_
#define WARY_SERVER_STORAGE_SQLITE_TABLES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/storage/sqlite_database.h"

namespace wary::sqlite {

inline constexpr std::int64_t kTablesVersion = 1;

absl::Status CreateTables(Database& database);

absl::Status AddRecord(Database& database, const std::string& id, const std::string& data);
// In order. If the first is empty, the session was lost to a damaged page.
absl::StatusOr<std::vector<std::string>> ReadRecords(Database& database, const std::string& id);

// SQLite can neither read, change nor delete what is on a damaged page. So this copies the file to
// PATH.damaged-N, and then rewrites it with every session that can be read whole. Each of the
// others keeps its id. After a failure the database is as it was.
absl::Status Repair(Database& database);

}  // namespace wary::sqlite

#endif  // WARY_SERVER_STORAGE_SQLITE_TABLES_H_
