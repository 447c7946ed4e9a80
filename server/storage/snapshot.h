// The saved form of learned state, and the envelope around all that is stored or exported:
//
//   "WARY" | format (4 bytes) | CRC-32 of the payload (4 bytes) | payload, a Protobuf message
//
// Integers are little-endian.

#ifndef WARY_SERVER_STORAGE_SNAPSHOT_H_
#define WARY_SERVER_STORAGE_SNAPSHOT_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/controller.h"
#include "wary/v1/snapshot.pb.h"

namespace wary {

inline constexpr std::uint32_t kSnapshotFormat = 1;

std::string Seal(const std::string& payload);
// DATA_LOSS if the bytes are damaged, FAILED_PRECONDITION if their format is newer.
absl::Status Unseal(const std::string& bytes, google::protobuf::MessageLite& payload);

void SaveFields(Controller& controller, v1::Snapshot& snapshot);
// DATA_LOSS unless the snapshot has exactly the fields that the controller asks for. After a
// failure the controller must be discarded.
absl::Status RestoreFields(const v1::Snapshot& snapshot, Controller& controller);

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_SNAPSHOT_H_
