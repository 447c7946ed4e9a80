// Unlike std::clamp, defined for crossed bounds, which an imported snapshot can bring.

#ifndef WARY_CORE_BASE_CLAMP_H_
#define WARY_CORE_BASE_CLAMP_H_

#include <algorithm>

namespace wary {

constexpr double Clamp(double value, double lower, double upper) {
  return std::min(std::max(value, lower), upper);
}

}  // namespace wary

#endif  // WARY_CORE_BASE_CLAMP_H_
