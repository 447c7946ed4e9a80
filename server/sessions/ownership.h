// Which stream drives a session: the newest one to have stepped it.

#ifndef WARY_SERVER_SESSIONS_OWNERSHIP_H_
#define WARY_SERVER_SESSIONS_OWNERSHIP_H_

#include <atomic>
#include <cstdint>
#include <limits>

namespace wary {

// A stream's standing with one session id.
struct Claim {
  std::uint64_t stream = 0;      // Later streams have higher numbers.
  std::uint64_t generation = 0;  // Of the session that it stepped; 0 if it has stepped none.
};

// Changed by one thread at a time, and read by any.
class Ownership {
 public:
  // The stream has had this step answered. Returns whether it has thereby taken over.
  bool NoteStep(Claim& claim, std::uint64_t sequence, bool repeat) {
    sequence_.store(sequence, std::memory_order_relaxed);
    // A repeat on an older stream is a straggler from before its client reconnected.
    if (claim.stream == owner_ || (repeat && claim.stream < owner_)) return false;
    owner_ = claim.stream;
    claim.generation = generation_;
    return true;
  }
  void PassToAnotherReplica() { owner_ = std::numeric_limits<std::uint64_t>::max(); }
  // The session has been deleted, so no claim so far bears on the next one with its id.
  void Forget() {
    ++generation_;
    owner_ = 0;
    sequence_ = 0;
  }

  // Whether the claim is on the session that is here now, as owner or displaced.
  bool Remembers(const Claim& claim) const { return claim.generation == generation_; }
  bool Displaced(const Claim& claim) const { return claim.stream != owner_ && Remembers(claim); }
  std::uint64_t generation() const { return generation_; }
  // The last number that came on a stream.
  std::uint64_t sequence() const { return sequence_; }

 private:
  std::atomic<std::uint64_t> owner_ = 0;
  std::atomic<std::uint64_t> generation_ = 1;
  std::atomic<std::uint64_t> sequence_ = 0;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_OWNERSHIP_H_
