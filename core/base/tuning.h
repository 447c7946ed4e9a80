// Tuning constants: numbers that were chosen by measurement and not derived. Each layer keeps its
// own in its tuning.h, one to a line:
//
//   WARY_TUNING(double, kProbeHeadStart, 300);  // Steps. The reason for it.
//
// They are compile-time constants, unless the build sets WARY_TUNABLE for benchmarks to vary them.

#ifndef WARY_CORE_BASE_TUNING_H_
#define WARY_CORE_BASE_TUNING_H_

#include <string_view>
#include <vector>

namespace wary {

struct Tunable {
  std::string_view name;
  double value;  // The default.
  void (*set)(double);
};

inline std::vector<Tunable>& Tunables() {
  static std::vector<Tunable> all;
  return all;
}

#ifdef WARY_TUNABLE

inline bool List(const Tunable& tunable) {
  Tunables().push_back(tunable);
  return true;
}

#define WARY_TUNING(Type, name, value) \
  inline Type name = value;            \
  inline const bool name##Listed =     \
      List({#name, value, [](double to) { (name) = static_cast<Type>(to); }})

#else

#define WARY_TUNING(Type, name, value) inline constexpr Type name = value

#endif

}  // namespace wary

#endif  // WARY_CORE_BASE_TUNING_H_
