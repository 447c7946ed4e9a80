// Carries one session's steps to its watchers. The thread that steps takes no lock, and does the
// same bounded work however many they are; a watcher that falls behind misses steps.

#ifndef WARY_SERVER_SESSIONS_STEP_FEED_H_
#define WARY_SERVER_SESSIONS_STEP_FEED_H_

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"

namespace wary {

class StepFeed {
 public:
  // Receives whatever is published while it exists. The feed must outlive it.
  class Subscription {
   public:
    explicit Subscription(StepFeed& feed);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

    // The entries since the last call, joined.
    std::string Take();

   private:
    StepFeed& feed_;
    std::list<std::string>::iterator inbox_;
  };

  // Has `append` add an entry, unless nobody would get it. One thread at a time.
  void Publish(absl::FunctionRef<void(std::string&)> append);

 private:
  void Distribute();

  std::array<std::string, 2> buffers_;
  std::atomic<std::string*> open_ = buffers_.data();  // Null while the publisher writes to it.
  std::atomic<bool> watched_ = false;

  std::mutex watchers_mutex_;
  std::string* spare_ = &buffers_[1];
  std::list<std::string> inboxes_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_STEP_FEED_H_
