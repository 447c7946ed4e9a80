// Limits of floating point. No result should depend on their exact values.

#ifndef WARY_CORE_LINALG_GUARDS_H_
#define WARY_CORE_LINALG_GUARDS_H_

namespace wary {

// A share of a number that rounding may have spoiled.
inline constexpr double kRoundingShare = 1e-12;
// Keeps a divisor from 0, and leaves room to square what the division gives.
inline constexpr double kTinyValue = 1e-100;
// Squares of larger values, weighted and summed, could overflow.
inline constexpr double kHugeValue = 1e30;

}  // namespace wary

#endif  // WARY_CORE_LINALG_GUARDS_H_
