// The slots that are in use, by session id.

#ifndef WARY_SERVER_SESSIONS_SLOT_MAP_H_
#define WARY_SERVER_SESSIONS_SLOT_MAP_H_

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/sessions/slot.h"

namespace wary {

using Slots = std::vector<std::shared_ptr<Slot>>;

// Thread-safe. An id has one slot for as long as anyone points to it.
class SlotMap {
 public:
  SlotMap(Store& store, MemoryLimit& memory) : store_(store), memory_(memory) {}

  // Null if there is none.
  std::shared_ptr<Slot> Find(const std::string& id) {
    const std::shared_lock lock(mutex_);
    const auto found = slots_.find(id);
    return found == slots_.end() ? nullptr : found->second;
  }

  std::shared_ptr<Slot> FindOrAdd(const std::string& id) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Slot>& slot = slots_[id];
    if (!slot) slot = std::make_shared<Slot>(id, store_, memory_);
    return slot;
  }

  Slots Resident() {
    const std::shared_lock lock(mutex_);
    Slots resident;
    for (const auto& [id, slot] : slots_) {
      if (slot->resident()) resident.push_back(slot);
    }
    return resident;
  }

  // Returns those that are resident or revoked, and removes those that are empty and unused. One
  // that has been stepped since `running_since` stays, so that its plant's period is remembered.
  Slots Sweep(Clock::time_point running_since) {
    const std::lock_guard lock(mutex_);
    Slots found;
    std::erase_if(slots_, [&](const auto& entry) {
      const std::shared_ptr<Slot>& slot = entry.second;
      if (slot->resident() || slot->tenure().Revoked()) found.push_back(slot);
      return slot.use_count() == 1 && !slot->resident() &&
             !slot->pace().SteppedSince(running_since);
    });
    return found;
  }

 private:
  Store& store_;
  MemoryLimit& memory_;
  std::shared_mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SLOT_MAP_H_
