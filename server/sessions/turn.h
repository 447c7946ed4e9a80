// The right to write one session to the store, which keeps its writes in the order of its changes.

#ifndef WARY_SERVER_SESSIONS_TURN_H_
#define WARY_SERVER_SESSIONS_TURN_H_

#include <atomic>

namespace wary {

// A lock which, unlike a mutex, one thread may take and another give back.
class Turn {
 public:
  // NOLINTBEGIN(readability-identifier-naming): std::unique_lock calls these.
  bool try_lock() { return taken_.exchange(1) == 0; }
  void lock() {
    while (!try_lock()) taken_.wait(1);
  }
  void unlock() {
    taken_ = 0;
    taken_.notify_one();
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  std::atomic<int> taken_ = 0;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_TURN_H_
