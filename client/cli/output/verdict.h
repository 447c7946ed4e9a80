// What a report says first: whether to hand the plant over, leave it, or take it back.

#ifndef WARY_CLIENT_CLI_OUTPUT_VERDICT_H_
#define WARY_CLIENT_CLI_OUTPUT_VERDICT_H_

#include <string_view>

#include "core/config.h"
#include "core/types.h"

namespace wary::cli {

struct Verdict {
  std::string_view level;  // "good", "wait" or "bad".
  std::string_view headline, reason;
};

// After a log, the mode is watch, whatever the session's own.
Verdict VerdictOn(Mode mode, Condition condition);

inline constexpr Verdict kSessionGone = {
    "bad", "No verdict: the session was lost",
    "It was deleted, or its server could not be reached. The page has what was seen until then."};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_VERDICT_H_
