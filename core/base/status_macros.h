// Early returns for absl::Status, which Abseil does not ship.

#ifndef WARY_CORE_BASE_STATUS_MACROS_H_
#define WARY_CORE_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define WARY_RETURN_IF_ERROR(expression)                              \
  do {                                                                \
    if (absl::Status wary_status = (expression); !wary_status.ok()) { \
      return wary_status;                                             \
    }                                                                 \
  } while (false)

// WARY_ASSIGN_OR_RETURN(auto value, FunctionReturningStatusOr());
#define WARY_ASSIGN_OR_RETURN(target, expression) \
  WARY_ASSIGN_OR_RETURN_AS(WARY_JOIN(wary_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WARY_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return result.status();                  \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define WARY_JOIN(a, b) WARY_JOIN_EXPANDED(a, b)
#define WARY_JOIN_EXPANDED(a, b) a##b

#endif  // WARY_CORE_BASE_STATUS_MACROS_H_
