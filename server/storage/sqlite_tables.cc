#include "server/storage/sqlite_tables.h"

#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "server/ops/log.h"

namespace wary::sqlite {
namespace {

// Ids are blobs, like every parameter, so that they compare bytewise.
constexpr const char* kSchema = R"sql(
  CREATE TABLE sessions (id BLOB PRIMARY KEY, summary BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE records (position INTEGER PRIMARY KEY, session BLOB NOT NULL, data BLOB NOT NULL);
  CREATE INDEX records_by_session ON records (session);
  CREATE TABLE probe (id INTEGER PRIMARY KEY, data BLOB);
  PRAGMA user_version = 1;
)sql";

// What is left of the three trees that name a session: either table, and the index.
struct Remains {
  struct Session {
    std::string summary;
    std::set<std::int64_t> positions;
  };
  std::map<std::string, Session> sessions;
  bool has_every_position = false;
};

// A scan stops at a damaged page, so each tree is scanned from both ends.
absl::StatusOr<Remains> Survey(Database& database) {
  Remains remains;
  absl::Status failure;
  const auto scan = [&](const char* sql, absl::FunctionRef<void(const Database::Row&)> on_row) {
    const absl::Status status = database.Run(sql, {}, on_row);
    if (!absl::IsDataLoss(status)) failure.Update(status);
    return status.ok();
  };
  const auto summary = [&](const auto& row) {
    remains.sessions[row.Bytes(0)].summary = row.Bytes(1);
  };
  scan("SELECT id, summary FROM sessions ORDER BY id", summary);
  scan("SELECT id, summary FROM sessions ORDER BY id DESC", summary);
  const auto position = [&](const auto& row) {
    remains.sessions[row.Bytes(0)].positions.insert(row.Number(1));
  };
  remains.has_every_position =
      scan("SELECT session, position FROM records NOT INDEXED ORDER BY position", position);
  scan("SELECT session, position FROM records NOT INDEXED ORDER BY position DESC", position);
  const auto name = [&](const auto& row) { remains.sessions.try_emplace(row.Bytes(0)); };
  scan("SELECT session FROM records ORDER BY session", name);
  scan("SELECT session FROM records ORDER BY session DESC", name);
  WARY_RETURN_IF_ERROR(failure);
  return remains;
}

absl::StatusOr<std::vector<std::string>> ReadAt(Database& database,
                                                const std::set<std::int64_t>& positions) {
  std::vector<std::string> records;
  for (const std::int64_t position : positions) {
    WARY_RETURN_IF_ERROR(database.Run(
        "SELECT data FROM records WHERE position = CAST(? AS INTEGER)", {absl::StrCat(position)},
        [&](const Database::Row& row) { records.push_back(row.Bytes(0)); }));
  }
  return records;
}

// Returns the ids of the sessions that are lost.
absl::StatusOr<std::vector<std::string>> Salvage(Database& damaged, Database& sound) {
  WARY_ASSIGN_OR_RETURN(const Remains remains, Survey(damaged));
  std::vector<std::string> lost;
  for (const auto& [id, session] : remains.sessions) {
    auto records =
        remains.has_every_position ? ReadAt(damaged, session.positions) : ReadRecords(damaged, id);
    if (records.ok() ? records->empty() : absl::IsDataLoss(records.status())) {
      records = std::vector<std::string>{""};
      lost.push_back(id);
    }
    WARY_RETURN_IF_ERROR(records.status());
    WARY_RETURN_IF_ERROR(sound.Run("INSERT INTO sessions VALUES (?, ?)", {id, session.summary}));
    for (const std::string& data : *records) WARY_RETURN_IF_ERROR(AddRecord(sound, id, data));
  }
  return lost;
}

absl::Status Rewrite(Database& database, const std::string& kept_path,
                     const std::string& scratch_path) {
  Database kept(kept_path);
  WARY_RETURN_IF_ERROR(kept.Open());
  WARY_RETURN_IF_ERROR(kept.CopyFrom(database));

  Database sound(scratch_path);
  WARY_RETURN_IF_ERROR(sound.Open());
  WARY_RETURN_IF_ERROR(sound.Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  WARY_RETURN_IF_ERROR(CreateTables(sound));
  WARY_ASSIGN_OR_RETURN(const std::vector<std::string> lost, Salvage(database, sound));
  WARY_RETURN_IF_ERROR(database.CopyFrom(sound));
  Log(Level::kError, "database_repaired", {{"damaged_copy", kept_path}});
  for (const std::string& id : lost) Log(Level::kError, "session_lost", {{"session", id}});
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateTables(Database& database) {
  return database.Transact([&] { return database.Script(kSchema); });
}

absl::Status AddRecord(Database& database, const std::string& id, const std::string& data) {
  return database.Run("INSERT INTO records (session, data) VALUES (?, ?)", {id, data});
}

absl::StatusOr<std::vector<std::string>> ReadRecords(Database& database, const std::string& id) {
  std::vector<std::string> records;
  WARY_RETURN_IF_ERROR(
      database.Run("SELECT data FROM records WHERE session = ? ORDER BY position", {id},
                   [&](const Database::Row& row) { records.push_back(row.Bytes(0)); }));
  return records;
}

absl::Status Repair(Database& database) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::string kept;
  for (int copy = 1; kept.empty() || fs::exists(kept, ignored); ++copy) {
    kept = absl::StrCat(database.path(), ".damaged-", copy);
  }
  const std::string scratch = database.path() + ".repair";
  fs::remove(scratch, ignored);
  absl::Status status = Rewrite(database, kept, scratch);
  fs::remove(scratch, ignored);
  if (!status.ok()) fs::remove(kept, ignored);
  return status;
}

}  // namespace wary::sqlite
