// Threads for work that would hold up a completion queue.

#ifndef WARY_SERVER_RPC_WORKER_POOL_H_
#define WARY_SERVER_RPC_WORKER_POOL_H_

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace wary {

// Runs jobs first come, first served, each on the thread that has been idle for the shortest time,
// whose caches are the warmest. Thread-safe. Destruction finishes the jobs that are waiting.
class WorkerPool {
 public:
  explicit WorkerPool(unsigned threads) : wakers_(threads) {
    for (auto& waker : wakers_) threads_.emplace_back([this, &waker] { Work(waker); });
  }
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (auto& waker : wakers_) waker.notify_one();
  }

  void Post(std::function<void()> job) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    if (idle_.empty()) return;
    std::condition_variable* const waker = idle_.back();
    idle_.pop_back();
    lock.unlock();
    waker->notify_one();
  }

  // Whether a job that was posted now would start at once.
  bool HasIdleThread() {
    const std::lock_guard lock(mutex_);
    return !idle_.empty();
  }

 private:
  void Work(std::condition_variable& waker) {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty() || !stopping_) {
      if (jobs_.empty()) {
        idle_.push_back(&waker);
        waker.wait(lock,
                   [&] { return stopping_ || std::ranges::find(idle_, &waker) == idle_.end(); });
        continue;
      }
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex_;
  bool stopping_ = false;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::condition_variable> wakers_;
  std::vector<std::condition_variable*> idle_;
  std::vector<std::jthread> threads_;
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_WORKER_POOL_H_
