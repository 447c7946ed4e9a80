#include "server/sessions/step_feed.h"

#include <thread>
#include <utility>

namespace wary {
namespace {

// Of entries that wait to be collected, in the feed and in each inbox.
constexpr std::size_t kMaxBytes = std::size_t{512} << 10;

}  // namespace

void StepFeed::Publish(absl::FunctionRef<void(std::string&)> append) {
  if (!watched_) return;
  std::string* buffer = open_.exchange(nullptr);
  if (buffer->size() < kMaxBytes) append(*buffer);
  open_ = buffer;
}

void StepFeed::Distribute() {
  std::string* const full = spare_ == buffers_.data() ? &buffers_[1] : buffers_.data();
  for (std::string* seen = full; !open_.compare_exchange_strong(seen, spare_); seen = full) {
    std::this_thread::yield();
  }
  spare_ = full;
  for (std::string& inbox : inboxes_) {
    if (inbox.size() < kMaxBytes) inbox += *full;
  }
  full->clear();
}

StepFeed::Subscription::Subscription(StepFeed& feed) : feed_(feed) {
  const std::lock_guard lock(feed_.watchers_mutex_);
  feed_.Distribute();
  inbox_ = feed_.inboxes_.emplace(feed_.inboxes_.end());
  feed_.watched_ = true;
}

StepFeed::Subscription::~Subscription() {
  const std::lock_guard lock(feed_.watchers_mutex_);
  feed_.inboxes_.erase(inbox_);
  if (!feed_.inboxes_.empty()) return;
  feed_.watched_ = false;
  for (std::size_t i = 0; i < feed_.buffers_.size(); ++i) {
    feed_.Distribute();
    feed_.spare_->shrink_to_fit();
  }
}

std::string StepFeed::Subscription::Take() {
  const std::lock_guard lock(feed_.watchers_mutex_);
  feed_.Distribute();
  return std::exchange(*inbox_, {});
}

}  // namespace wary
