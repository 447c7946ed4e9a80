// The saved forms of a controller, and the envelope around all that is stored or exported:
//
//   "WARY" | format (4 bytes) | CRC-32 of the payload (4 bytes) | payload, a Protobuf message
//
// Integers are little-endian.

#ifndef WARY_SERVER_STORAGE_SNAPSHOT_H_
#define WARY_SERVER_STORAGE_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/controller.h"
#include "wary/v1/snapshot.pb.h"

namespace wary {

inline constexpr std::uint32_t kSnapshotFormat = 2;

std::string Seal(const std::string& payload);
// DATA_LOSS if the bytes are damaged, FAILED_PRECONDITION if their format is newer.
absl::Status Unseal(const std::string& bytes, google::protobuf::MessageLite& payload);

// A hash of the core's sources and of the compiler, made by build_tag.cmake.
const char* BuildTag();

// The config and the cache: all that this build needs.
void SaveCache(Controller& controller, v1::Snapshot& snapshot);
// What every other build needs as well.
void SaveRecord(Controller& controller, v1::Snapshot& snapshot);

struct RestoredController {
  std::unique_ptr<Controller> controller;
  bool rebuilt = false;  // Not from the cache.
};
// From the cache if it is this build's, else from the record or from format 1. DATA_LOSS if the
// snapshot is damaged.
absl::StatusOr<RestoredController> RestoreController(const v1::Snapshot& snapshot);

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_SNAPSHOT_H_
