// Reads what version 0.1.0 stored: a dump of its controller's private members, and journals of
// requests without the actions that answered them. All that is known of that format is here.

#ifndef WARY_SERVER_STORAGE_FORMAT1_H_
#define WARY_SERVER_STORAGE_FORMAT1_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/config.h"
#include "core/record.h"
#include "wary/v1/snapshot.pb.h"

namespace wary {

// DATA_LOSS if a field is missing or has the wrong size. `resolved` is the snapshot's config.
absl::StatusOr<Record> ReadFormat1(const Config& resolved, const v1::Snapshot& snapshot);

// Whether the journal has steps, but not the actions that were sent in reply.
inline bool LacksActions(const v1::Journal& journal) {
  return journal.steps_size() > 0 && journal.actions().empty();
}

// A step, or else an update.
struct Format1Entry {
  v1::StepRequest step;
  bool follows = false;  // The action that led to the step is known, so it can be learned.
  const v1::UpdateSessionRequest* update = nullptr;  // Into the journals.
};
struct Format1Journals {
  std::vector<Format1Entry> entries;
  int passed_over = 0;  // Steps that cannot be learned.
};
// What is worth taking again of the journals after a snapshot: the updates, each step that can be
// learned with the one before it, and the last few steps. These carry the setpoints of the rest.
Format1Journals ReadFormat1(std::span<const v1::Journal> journals, std::uint64_t stored_sequence,
                            int delay_steps);

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_FORMAT1_H_
