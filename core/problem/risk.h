// The chance per step of crossing a limit that a session accepts, unless it is told another.

#ifndef WARY_CORE_PROBLEM_RISK_H_
#define WARY_CORE_PROBLEM_RISK_H_

namespace wary {

inline constexpr double kUsualRisk = 0.001;

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_RISK_H_
