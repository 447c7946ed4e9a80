// A linear policy as one C99 header. policy_header.h.in has its code.

#ifndef WARY_CLIENT_CLI_OUTPUT_C_HEADER_H_
#define WARY_CLIENT_CLI_OUTPUT_C_HEADER_H_

#include <string>

#include "absl/status/statusor.h"
#include "wary/v1/controller_service.pb.h"

namespace wary::cli {

// What every name in the header at this path starts with: "oven_2" for "src/Oven-2.h".
std::string HeaderPrefix(const std::string& path);

// FAILED_PRECONDITION, naming the cause, if the header would not act as the frozen session does.
absl::StatusOr<std::string> MakeCHeader(const v1::Session& session, const v1::Policy& policy,
                                        const std::string& prefix);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_C_HEADER_H_
