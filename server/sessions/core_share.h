// The cores that heavy calls may use between them: half, so that steps always have the others.

#ifndef WARY_SERVER_SESSIONS_CORE_SHARE_H_
#define WARY_SERVER_SESSIONS_CORE_SHARE_H_

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"

namespace wary {

// Thread-safe. First come, first served, so a call that works in slices cannot starve another.
class CoreShare {
  struct Return {
    void operator()(CoreShare* share) const {
      const std::lock_guard lock(share->mutex_);
      ++share->free_;
      share->WakeFirst();
    }
  };

 public:
  using Core = std::unique_ptr<CoreShare, Return>;

  // Null if `gone` returns true first.
  Core Take(absl::FunctionRef<bool()> gone) {
    std::unique_lock lock(mutex_);
    const auto place = line_.emplace(line_.end());
    const auto served = [&] { return free_ > 0 && place == line_.begin(); };
    bool wanted = true;
    for (bool ready = false; wanted && !ready;) {
      ready = place->wait_for(lock, kPollPeriod, served);
      lock.unlock();
      wanted = !gone();
      lock.lock();
    }
    line_.erase(place);
    if (wanted) --free_;
    WakeFirst();
    return Core(wanted ? this : nullptr);
  }

 private:
  static constexpr std::chrono::milliseconds kPollPeriod{50};

  void WakeFirst() {
    if (!line_.empty()) line_.front().notify_one();
  }

  std::mutex mutex_;
  unsigned free_ = std::max(1U, std::thread::hardware_concurrency() / 2);
  std::list<std::condition_variable> line_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_CORE_SHARE_H_
