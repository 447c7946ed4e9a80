// The slots that are in use, by session id.

#ifndef WARY_SERVER_SESSIONS_SLOT_MAP_H_
#define WARY_SERVER_SESSIONS_SLOT_MAP_H_

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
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
    return slots_.try_emplace(id, std::make_shared<Slot>(id, store_, memory_)).first->second;
  }

  // `wanted` must not wait.
  Slots Select(absl::FunctionRef<bool(const Slot&)> wanted) {
    const std::shared_lock lock(mutex_);
    Slots selected;
    for (const auto& [id, slot] : slots_) {
      if (wanted(*slot)) selected.push_back(slot);
    }
    return selected;
  }
  Slots Resident() { return Select(&Slot::resident); }

  // Removes those that are empty and unused.
  void Prune() {
    const std::lock_guard lock(mutex_);
    std::erase_if(slots_, [](const auto& entry) {
      return entry.second.use_count() == 1 && !entry.second->resident();
    });
  }

 private:
  Store& store_;
  MemoryLimit& memory_;
  std::shared_mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SLOT_MAP_H_
