// Files that both ends of the wire read: certificates, keys, tokens and snapshots.

#ifndef WARY_PROTO_FILES_H_
#define WARY_PROTO_FILES_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace wary {

inline constexpr std::size_t kMaxIdBytes = 128;
// Above the snapshot of the largest session that the server can create.
inline constexpr std::size_t kMaxSnapshotBytes = std::size_t{256} << 20;
// Snapshots travel in chunks of this size, well under gRPC's limit on a message.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

// Fails, naming the path and the cause, if the file is unreadable or longer than max_bytes.
absl::StatusOr<std::string> ReadFile(const std::string& path, std::size_t max_bytes);

bool IsUtf8(std::string text);

// The text of a certificate or key, or nothing for an empty path.
absl::StatusOr<std::string> ReadPem(const std::string& path);

// The token in the file, or for an empty path in $WARY_TOKEN, without a byte order mark or
// surrounding white space. Empty if neither is given. No error repeats the token.
absl::StatusOr<std::string> ReadToken(const std::string& path);

}  // namespace wary

#endif  // WARY_PROTO_FILES_H_
