// Bounds that only keep the policies' arithmetic finite and definite. No result is tuned by them.

#ifndef WARY_CORE_POLICY_GUARDS_H_
#define WARY_CORE_POLICY_GUARDS_H_

namespace wary {

// Added to a divisor that may be 0, and its inverse: a number that has as good as overflowed.
inline constexpr double kTiny = 1e-100;
inline constexpr double kHuge = 1e100;
// As a share of a matrix's diagonal, enough to keep it definite through rounding.
inline constexpr double kRoundOff = 1e-13;
// A share that settles a tie or an exact singularity, and changes nothing else that shows.
inline constexpr double kSlight = 1e-7;
// A critic's slope or a steady state beyond this, in Problem's coordinates, has diverged.
inline constexpr double kDiverged = 1e9;

}  // namespace wary

#endif  // WARY_CORE_POLICY_GUARDS_H_
