// Where sessions are kept. A store treats their contents as opaque bytes.
//
// Several replicas may share one. Each session is then held by at most one of them, under a fencing
// number that rises whenever it is acquired, and a write with any other number has no effect.

#ifndef WARY_SERVER_STORAGE_STORE_H_
#define WARY_SERVER_STORAGE_STORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "server/storage/lease.h"

namespace wary {

// The right to answer for a session, good while the lease covers its term.
struct Hold {
  std::int64_t term = 0;  // 0: no hold.
  std::int64_t fence = 0;
  // How often the session has had a new owning stream, on any replica.
  std::int64_t takeovers = 0;
};

struct SessionWrite {
  std::string id;
  Hold hold;
  std::string summary;
  std::string snapshot;  // If not empty, replaces all the session's records.
  std::string journal;   // If not empty, is then appended to them.
};

// Thread-safe. A write is durable when it returns OK, and happens whole or not at all. One that
// failed on the way to a database may still have happened, but never after a later one.
class Store {
 public:
  virtual ~Store() = default;

  virtual Lease& lease() = 0;
  // Whether it has met damage that it has not yet been able to repair. Does not wait.
  virtual bool damaged() const { return false; }
  // Returns nothing if another replica holds the session, which is then asked to release it; or
  // Moved(), if this is no time to ask.
  virtual absl::StatusOr<std::optional<Hold>> Acquire(const std::string& id) = 0;
  // Passes sessions to the replicas that asked for them. They must have left memory.
  virtual absl::Status Release(std::span<const Wanted> sessions) = 0;

  // ALREADY_EXISTS if the id is taken.
  virtual absl::StatusOr<Hold> Insert(const SessionWrite& write) = 0;
  // Changes sessions that exist, in one transaction. Returns the ids of those that it left alone
  // because their fence has moved on.
  virtual absl::StatusOr<std::vector<std::string>> Write(std::span<const SessionWrite> writes) = 0;
  // NoSuchSession() or Moved() if so, as for Load().
  virtual absl::Status Remove(const std::string& id, const Hold& hold) = 0;
  // Writes throwaway data, to learn whether a failing store works again.
  virtual absl::Status Probe() = 0;

  // The session's records, at least one: its snapshot, then its journals in order.
  virtual absl::StatusOr<std::vector<std::string>> Load(const std::string& id,
                                                        const Hold& hold) = 0;

  struct Listed {
    std::string id;
    std::string summary;
  };
  // Up to `limit` sessions whose ids sort after `after`, bytewise.
  virtual absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) = 0;
  virtual absl::StatusOr<std::int64_t> Count() = 0;
};

inline absl::Status NoSuchSession(const std::string& id) {
  return absl::NotFoundError(absl::StrCat("there is no session \"", id, "\""));
}

inline absl::Status SessionExists(const std::string& id) {
  return absl::AlreadyExistsError(absl::StrCat("session \"", id, "\" already exists"));
}

inline absl::Status Moved(const std::string& id) {
  return absl::UnavailableError(
      absl::StrCat("session \"", id, "\" is held by another replica: try again"));
}

inline absl::Status NewerFormat(const std::string& store, std::int64_t found, std::int64_t known) {
  return absl::FailedPreconditionError(absl::StrCat(store, " has format ", found,
                                                    ", newer than this server's format ", known,
                                                    ": upgrade the server"));
}

// Opens or creates directory/sessions.db, and locks it against other servers.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& directory);

// Joins the replicas on the database at a URL that postgres::CheckUrl() accepts, and creates its
// tables if it is the first. Destroying the store releases every session.
absl::StatusOr<std::unique_ptr<Store>> OpenPostgresStore(const std::string& url,
                                                         Clock::duration lease);

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_STORE_H_
