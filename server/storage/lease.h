// This server's standing among the replicas that share a store: how long it may go on answering
// for the sessions that it holds, and which of them the others have asked for. The store keeps it
// up to date, and reading it never touches the database.

#ifndef WARY_SERVER_STORAGE_LEASE_H_
#define WARY_SERVER_STORAGE_LEASE_H_

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/ops/clock.h"

namespace wary {

// Another replica's request for a session, which this one held under that fencing number.
struct Wanted {
  std::string id;
  std::int64_t fence = 0;
};

absl::Status LeaseHasRunOut();

// Thread-safe. Until it is first extended it never runs out, as befits a store with one server.
class Lease {
 public:
  // Unlike Clock, this one also counts the time for which the machine is suspended.
  static Clock::duration Uptime();

  bool shared() const { return end_.load() != kNever; }
  // Renewals continue a term, even after a lapse. It ends when another replica revokes it, and
  // with it every hold that was taken in it. Never 0.
  std::int64_t term() const { return term_; }
  bool Covers(std::int64_t term) const {
    const Clock::duration end = end_;  // First, so that a new term's end never covers an old term.
    return term == term_ && (end == kNever || Uptime() < end);
  }
  bool Runs() const { return Covers(term_); }
  void Extend(std::int64_t term, Clock::duration until_uptime) {
    term_ = term;
    end_ = until_uptime;
  }

  // When another replica last joined, or this one came back from a lapse.
  Clock::time_point last_join() const { return std::max(last_join_.load(), resumed_.load()); }
  void NoteJoin() { last_join_ = Clock::now(); }
  void NoteResumption() { resumed_ = Clock::now(); }
  // After an outage the proxy sends every plant to the first replica that it finds back. For as
  // long as it takes to find the others, that one must not take their sessions.
  bool Settling() const { return Clock::now() < resumed_.load() + kSettlingTime; }

  // Replaces the requests that are waiting.
  void SetWanted(std::vector<Wanted> wanted);
  // Returns up to `limit` of them, or none once the deadline has passed with none waiting.
  std::vector<Wanted> TakeWanted(std::size_t limit, Clock::time_point deadline,
                                 const std::stop_token& stop);

 private:
  static constexpr Clock::duration kNever = Clock::duration::max();
  static constexpr Clock::duration kSettlingTime = std::chrono::milliseconds(1500);

  std::atomic<std::int64_t> term_ = 1;
  std::atomic<Clock::duration> end_ = kNever;
  std::atomic<Clock::time_point> last_join_ = Clock::time_point::min();
  std::atomic<Clock::time_point> resumed_ = Clock::time_point::min();

  std::mutex mutex_;
  std::condition_variable_any asked_;
  std::vector<Wanted> wanted_;
};

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_LEASE_H_
