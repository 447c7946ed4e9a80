// The seam through which learned state is saved and restored.

#ifndef WARY_CORE_ARCHIVE_H_
#define WARY_CORE_ARCHIVE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace wary {

// Each stateful class has one Transfer(Archive&) that names all its learned state, and neither its
// config nor its scratch. A writer copies the values out; a reader overwrites them, and leaves them
// alone and remembers the failure if a name, size or range is wrong. Sizes follow from the config,
// or from an integer transferred earlier.
class Archive {
 public:
  virtual ~Archive() = default;

  virtual void Numbers(std::string_view name, std::span<double> values) = 0;
  // A reader accepts only min ≤ value ≤ max, so a restored index is always safe to use.
  virtual void Integer(std::string_view name, std::int64_t& value, std::int64_t min,
                       std::int64_t max) = 0;
  // Names between Enter() and Leave() belong to that part.
  virtual void Enter(std::string_view name) = 0;
  virtual void Leave() = 0;

  void Number(std::string_view name, double& value) { Numbers(name, {&value, 1}); }

  // A vector or an Eigen matrix.
  template <typename Dense>
  void Array(std::string_view name, Dense& values) {
    Numbers(name, {values.data(), static_cast<std::size_t>(values.size())});
  }

  // An integer, bool or enum from 0 to max.
  template <typename T>
  void Count(std::string_view name, T& value, std::type_identity_t<T> max) {
    auto wide = static_cast<std::int64_t>(value);
    Integer(name, wide, 0, static_cast<std::int64_t>(max));
    value = static_cast<T>(wide);
  }

  // The context is whatever else the part needs to bound its counts.
  template <typename T, typename... Context>
  void Part(std::string_view name, T& part, const Context&... context) {
    Enter(name);
    part.Transfer(*this, context...);
    Leave();
  }
};

// The bound for step counters: beyond any real run, and safe to add to.
inline constexpr std::int64_t kMaxCount = std::int64_t{1} << 60;

}  // namespace wary

#endif  // WARY_CORE_ARCHIVE_H_
