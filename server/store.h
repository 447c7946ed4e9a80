// Where sessions are kept. A store treats their contents as opaque bytes.

#ifndef WARY_SERVER_STORE_H_
#define WARY_SERVER_STORE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary {

struct SessionWrite {
  std::string id;
  std::string summary;
  std::string snapshot;  // If not empty, replaces all the session's records.
  std::string journal;   // If not empty, is then appended to them.
};

// Thread-safe. A write is durable when it returns OK, and happens whole or not at all.
class Store {
 public:
  virtual ~Store() = default;

  // ALREADY_EXISTS if the id is taken.
  virtual absl::Status Insert(const SessionWrite& write) = 0;
  // Changes sessions that exist, in one transaction.
  virtual absl::Status Write(std::span<const SessionWrite> writes) = 0;
  // NOT_FOUND if there is no such session, as for Load().
  virtual absl::Status Remove(const std::string& id) = 0;
  // Writes throwaway data, to learn whether a failing store works again.
  virtual absl::Status Probe() = 0;

  // The session's records, at least one: its snapshot, then its journals in order.
  virtual absl::StatusOr<std::vector<std::string>> Load(const std::string& id) = 0;

  struct Listed {
    std::string id;
    std::string summary;
  };
  // Up to `limit` sessions whose ids sort after `after`, bytewise.
  virtual absl::StatusOr<std::vector<Listed>> List(const std::string& after, int limit) = 0;
  virtual absl::StatusOr<std::int64_t> Count() = 0;
};

// Opens or creates directory/sessions.db, and locks it against other servers.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& directory);

}  // namespace wary

#endif  // WARY_SERVER_STORE_H_
