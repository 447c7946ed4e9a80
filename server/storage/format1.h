// Reads what version 0.1.0 stored: a dump of its controller's private members, and journals of
// requests without the actions that answered them. All that is known of that format is here.

#ifndef WARY_SERVER_STORAGE_FORMAT1_H_
#define WARY_SERVER_STORAGE_FORMAT1_H_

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

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_FORMAT1_H_
