// What a session keeps of its past whether or not that matters: the latest samples, and one small
// bank of filters, which says cheaply whether a model with memory is worth trying.

#ifndef WARY_CORE_MODEL_MEMORY_SCOUT_H_
#define WARY_CORE_MODEL_MEMORY_SCOUT_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/bank.h"
#include "core/model/memory/history.h"
#include "core/model/memory/selection.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// The evidence for each kind of model, in nats.
struct Standings {
  Scored memoryless;
  Scored changes;    // With a past, on changes alone.
  double with_past;  // The best with a past, levels or not.
};

// What the actions were before the first sample: free, idle, or as far from free the other way.
enum class Start : std::uint8_t { kFree, kIdle, kOpposite };

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Scout {
 public:
  explicit Scout(const Problem& problem);

  // Says that the free action was applied before the first sample.
  void TellFirstAction() { told_ = true; }
  // The same for the first sample's own action, as in a log.
  void BeginInMidRun() { mid_run_ = true; }
  // Whether the history leaves open how the plant began.
  bool start_is_unclear() const { return history_.whole() && off_action_ != first_action_; }

  void Add(const Sample& sample);
  void Shift(const Vector& readings) { bank_.Shift(readings); }
  const History& history() const { return history_; }
  double steps() const { return bank_.steps(); }

  // Leaves Standings::changes empty.
  Standings Compare();
  // The root mean square of the largest reading's change in a step.
  double Liveliness() const;

  // Starts a bank afresh from the history.
  void Replay(Bank& bank, Start start = Start::kFree) const;
  // Drops all evidence but the latest steps'.
  void Forget(Index recent_steps);
  void Discount(double share) { bank_.Discount(share); }

  void Save(Record::Memory& saved) const;
  void Load(const Record::Memory& saved);
  // Returns whether the saved bank of this number fitted. If not, it is replayed.
  bool Restore(const Record::Memory& saved, Index number, Bank& bank) const;
  void Transfer(Archive& archive);

 private:
  const Problem& problem_;
  History history_;
  Vector first_action_, off_action_, opposite_action_;
  bool told_ = false, mid_run_ = false;
  Bank bank_;
  Selector selector_;

  MemoryFit fit_;
  Vector noise_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_SCOUT_H_
