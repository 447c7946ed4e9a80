// Keeps a Lease up to date from a row of wary_replicas, whose id is the term.
//
// A replica holds its sessions for as long as its row exists. Only once the row has expired, by the
// database's clock, may another delete it; the row's lock orders that with any renewal. The replica
// counts its own lease from before it asked for the renewal, so it has stopped answering by then.

#ifndef WARY_SERVER_STORAGE_POSTGRES_LEASE_H_
#define WARY_SERVER_STORAGE_POSTGRES_LEASE_H_

#include <cstdint>
#include <string>
#include <thread>

#include "server/storage/lease.h"
#include "server/storage/postgres_connection.h"

namespace wary::postgres {

// Has its own connection and thread, so that no checkpoint delays a renewal.
class LeaseKeeper {
 public:
  LeaseKeeper(const std::string& url, Clock::duration length, Lease& lease);
  LeaseKeeper(const LeaseKeeper&) = delete;
  LeaseKeeper& operator=(const LeaseKeeper&) = delete;
  // Gives the lease up, so that the others need not wait for it to expire.
  ~LeaseKeeper();

  absl::Status Start();

 private:
  void Keep(const std::stop_token& stop);
  absl::Status Renew();
  absl::Status ReadWanted();

  Connection connection_;
  const Clock::duration length_;
  Lease& lease_;
  std::int64_t term_ = 0;
  std::int64_t newest_ = 0;  // The highest term seen.
  // Uptimes: of the last renewal, and since when none has been late.
  Clock::duration renewed_{};
  Clock::duration steady_since_{};
  std::jthread thread_;
};

}  // namespace wary::postgres

#endif  // WARY_SERVER_STORAGE_POSTGRES_LEASE_H_
